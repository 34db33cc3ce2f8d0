package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.KeyLimitedEvent;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.LimitResolver;
import dev.ratelimit.spring.QuotaWarningEvent;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.Reservation;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.support.Syntax;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;

/** Every policy of the application, from properties and annotations alike. */
public final class Policies {

    private static final Log log = LogFactory.getLog(Policies.class);

    private static final String TEST_CONTEXT = "org.springframework.test.context.TestContext";
    private static final String HIDDEN_IN_TESTS = " In a test, an application.yml or application.properties in "
            + "src/test/resources hides the main file of that name. Move it to src/test/resources/config, where it adds "
            + "to the main one, or set ratelimit.enabled=false in it.";

    /** By name as configured, and by canonical name. */
    private final Map<String, Policy> byName = new ConcurrentHashMap<>();

    private final List<Consumer<Policy>> listeners = new ArrayList<>();
    final Consumer<KeyLimitedEvent> onLimited;
    final Consumer<QuotaWarningEvent> onWarning;
    final @Nullable LimitResolver resolver;
    final WaitingRoom waitingRoom;
    final HeapBound bound;
    volatile Supplier<Caller> callers = () -> new Caller() {};

    private volatile boolean mayHaveSlots;
    private volatile boolean needsDetachedCallers;

    /** Creates an empty set of policies, in whose queues {@code maxWaiting} requests may wait at once. */
    public Policies(
            int maxWaiting,
            HeapBound bound,
            Consumer<KeyLimitedEvent> onLimited,
            Consumer<QuotaWarningEvent> onWarning,
            @Nullable LimitResolver resolver) {
        this.waitingRoom = new WaitingRoom(maxWaiting);
        this.bound = bound;
        this.onLimited = onLimited;
        this.onWarning = onWarning;
        this.resolver = resolver;
    }

    /** Returns these policies as code uses them, given what finds the request that a thread serves. */
    public RateLimiters forCode(Supplier<Caller> current) {
        callers = current;
        return new RateLimiters() {
            @Override
            public KeyedRateLimiter policy(String name) {
                return get(name).limiter();
            }

            @Override
            public Reservation reservation(String name) {
                return Policies.this.reservation(name, current.get().request());
            }

            @Override
            public void resetAll() {
                Policies.this.resetAll();
            }
        };
    }

    /** Returns what a request has paid under a policy, or throws if that has not been applied to it. */
    public Reservation reservation(String name, @Nullable Request request) {
        Policy policy = get(name);
        if (request == null || !(request.admission().hasDecided(policy) || policy.isOff())) {
            throw new IllegalStateException("Rate limit policy '" + policy.name()
                    + "' has not been applied to a request on this thread. Ask in a handler that its paths or an "
                    + "annotation cover, and pass the reservation on. In WebFlux, ask ReactiveReservations. "
                    + "Elsewhere, use reserve().");
        }
        return request.admission().paidUnder(policy);
    }

    /** Adds a policy, whose name must be new. */
    public synchronized Policy add(PolicySpec spec) {
        String name = spec.options().policy();
        if (find(name) != null) {
            throw new IllegalArgumentException("There is already a policy named '" + name + "'. Choose another name, "
                    + "or share one budget by defining it under ratelimit.policies and naming it in policy=\"...\".");
        }
        Policy policy = new Policy(spec, this);
        byName.put(name, policy);
        byName.put(Syntax.canonical(name), policy);
        if (spec.mode() != Mode.OFF) {
            log.info(StartupLine.of(spec));
        }
        listeners.forEach(listener -> listener.accept(policy));
        return policy;
    }

    /** Tells a listener of every policy, present and future. A lazy bean's annotations can add one at any time. */
    public synchronized void onEach(Consumer<Policy> listener) {
        all().forEach(listener);
        listeners.add(listener);
    }

    /** Returns a policy by name, ignoring letter case and dashes. */
    public @Nullable Policy find(String name) {
        Policy exact = byName.get(name);
        return exact != null ? exact : byName.get(Syntax.canonical(name));
    }

    /** Returns a policy as {@link #find} does, or throws {@link IllegalArgumentException} listing those there are. */
    public Policy get(String name) {
        Policy policy = find(name);
        if (policy == null) {
            List<String> names = all().stream().map(Policy::name).toList();
            boolean inTest = ClassUtils.isPresent(TEST_CONTEXT, getClass().getClassLoader());
            throw new IllegalArgumentException("There is no rate limit policy named '" + name + "'. Define it under "
                    + "ratelimit.policies" + (names.isEmpty() ? "." : ", or use one of " + names + ".")
                    + (inTest ? HIDDEN_IN_TESTS : ""));
        }
        return policy;
    }

    /** Returns the policies in order of name. */
    public List<Policy> all() {
        return byName.values().stream()
                .distinct()
                .sorted(Comparator.comparing(Policy::name))
                .toList();
    }

    /** Forgets the usage and bans of every key. */
    public void resetAll() {
        all().forEach(policy -> policy.keys().resetAll());
    }

    /** Learns that a policy may have slots, so that each request need not ask them all. */
    void expectSlots() {
        mayHaveSlots = true;
    }

    /** Returns false for as long as no policy has had a concurrent limit. */
    public boolean mayHaveSlots() {
        return mayHaveSlots;
    }

    /** Learns of a limited publisher, which may get its subscribers on any thread. */
    public void expectDetachedCallers() {
        needsDetachedCallers = true;
    }

    public boolean needsDetachedCallers() {
        return needsDetachedCallers;
    }

    /** Starts the admission of one request or call. */
    public Admission newAdmission() {
        return new Admission(waitingRoom);
    }

    /** Returns whether any policy counts only some outcomes. Those that annotations add later never do. */
    public boolean dependsOnOutcomes() {
        return all().stream().anyMatch(policy -> policy.spec().countOnly() != null);
    }
}
