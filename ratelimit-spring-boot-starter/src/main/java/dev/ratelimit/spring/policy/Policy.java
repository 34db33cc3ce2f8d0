package dev.ratelimit.spring.policy;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.KeyLimitedEvent;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.policy.KeyPart.Kind;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Intent;
import dev.ratelimit.spring.store.Verdict;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A name, its limits and a key: what the filter, the annotation and code all charge. */
public final class Policy implements KeyedRateLimiter {

    private static final long LEAKY_BUCKET_WAIT = TimeUnit.SECONDS.toNanos(1);

    final TimeSource clock;

    private final PolicySpec spec;
    private final Budgets budgets;
    private final boolean keyedByAddress;
    private final Consumer<KeyLimitedEvent> events;
    private final RefusedKeys refusedKeys = new RefusedKeys();
    private final List<LongConsumer> waitListeners = new CopyOnWriteArrayList<>();
    private final FirstWarning listenerFailed = new FirstWarning();

    private volatile Tiers tiers;
    private volatile Mode mode;

    Policy(PolicySpec spec, Consumer<KeyLimitedEvent> events) {
        this.spec = spec;
        this.budgets = spec.store().open(spec.terms());
        this.clock = budgets.clock();
        this.keyedByAddress = spec.key().parts().size() == 1 && spec.key().has(Kind.IP);
        this.events = events;
        this.tiers = rank(spec.tiers());
        this.mode = spec.mode();
    }

    private static Tiers rank(List<Tier> tiers) {
        return new Tiers(tiers.get(0), tiers.subList(1, tiers.size()));
    }

    /**
     * Returns the order in which to charge policies together. Narrow keys go first, so that one client's refused
     * requests never hold shared permits, and queues go last, because a place in one cannot always be given back.
     */
    public static <T> Comparator<T> chargingOrder(Function<T, Policy> policy, Function<T, Key> key) {
        return Comparator.<T, Boolean>comparing(item -> !key.apply(item).isPerClient())
                .thenComparing(item -> policy.apply(item).queues())
                .thenComparing(item -> policy.apply(item).spec.terms().banNanos() == 0);
    }

    private boolean queues() {
        return spec.tiers().stream().anyMatch(tier -> maxWait(tier.limits()) > 0);
    }

    /**
     * Returns what a caller asks of this policy, still to be decided by an {@link Admission}.
     *
     * @param maxWaitNanos null for the policy's own
     */
    public Claim claim(Caller caller, Key key, Key.Site site, long cost, @Nullable Long maxWaitNanos) {
        String id = key.of(caller, site);
        Tier tier = tiers.of(name(), id, caller);
        Limits limits = tier.limits();
        long maxWait = maxWaitNanos != null ? maxWaitNanos : maxWait(limits);
        return new Claim(this, mode, id, key.mayBeSecret(id), tier, limits, cost, maxWait);
    }

    private long maxWait(Limits limits) {
        if (spec.maxWaitNanos() != null) {
            return spec.maxWaitNanos();
        }
        return limits.hasLeakyBucket() ? LEAKY_BUCKET_WAIT : 0;
    }

    @Override
    public boolean tryAcquire(String key, long permits) {
        Tier tier = tierOf(key);
        Limits limits = tier.limits();
        if (mode != Mode.ENFORCE || permits <= 0 || limits.isUnlimited()) {
            return decide(key, permits).allowed();
        }
        long now = clock.epochNanos();
        long wait = tryTake(key, tier, limits, permits, now);
        if (wait == 0) {
            return true;
        }
        if (countRefusal(Mode.ENFORCE, key, mayBeSecret(key), tier, now, wait)) {
            announce(key, ask(key, limits, permits, 0, Intent.LOOK).decision().refusedFor(wait));
        }
        return false;
    }

    /** Takes and counts permits that are there now and returns 0, or else returns the wait for them. */
    long tryTake(String key, Tier tier, Limits limits, long permits, long now) {
        long wait = budgets.tryTake(key, limits, permits, now);
        if (wait == 0) {
            tier.allowed.increment();
        }
        return wait;
    }

    @Override
    public Decision decide(String key, long permits) {
        if (permits < 0) {
            throw new IllegalArgumentException("Permits must not be negative, but were " + permits);
        }
        Mode current = mode;
        Tier tier = tierOf(key);
        Limits limits = current == Mode.OFF ? Limits.NONE : tier.limits();
        Claim claim = new Claim(this, current, key, mayBeSecret(key), tier, limits, permits, 0);
        Decision decision = claim.decide(permits == 0 ? Intent.LOOK : Intent.TAKE);
        if (permits > 0 && current != Mode.OFF) {
            claim.count();
            claim.keep();
        }
        return current == Mode.SHADOW ? new Decision(true, decision.epochNanos(), 0, decision.quotas()) : decision;
    }

    /** Reports whether a key would be granted one call in a tier, whatever the mode. Spends and counts nothing. */
    public Decision inspect(String key, Tier tier) {
        return ask(key, tier.limits(), spec.cost(), maxWait(tier.limits()), Intent.LOOK)
                .decision();
    }

    @Override
    public void reset(String key) {
        budgets.reset(key);
        refusedKeys.pardon(key);
    }

    void resetAll() {
        budgets.resetAll();
        refusedKeys.clear();
    }

    /** Forgets usage, bans, counts and live changes. For tests: meters must never count down in production. */
    public void startOver() {
        resetAll();
        change(spec.mode());
        for (Tier tier : spec.tiers()) {
            change(tier, tier.configured());
            List.of(tier.allowed, tier.rejected, tier.shadowed).forEach(LongAdder::reset);
        }
    }

    Verdict ask(String key, Limits limits, long cost, long maxWait, Intent intent) {
        if (limits.isUnlimited()) {
            return () -> Decision.UNLIMITED;
        }
        return budgets.decide(key, limits, cost, maxWait, intent);
    }

    /** Counts a refusal, and returns whether it is one to {@link #announce}. */
    boolean countRefusal(Mode decidedIn, String key, boolean secret, Tier tier, long now, long wait) {
        (decidedIn == Mode.SHADOW ? tier.shadowed : tier.rejected).increment();
        return refusedKeys.record(key, secret, tier, now, wait, decidedIn == Mode.ENFORCE);
    }

    void announce(String key, Decision decision) {
        try {
            events.accept(new KeyLimitedEvent(name(), key, decision));
        } catch (RuntimeException e) {
            listenerFailed.log("A KeyLimitedEvent listener threw for rate limit policy '" + name() + "'", e);
        }
    }

    void recordWait(long nanos) {
        waitListeners.forEach(listener -> listener.accept(nanos));
    }

    /** Tells a listener the nanoseconds of each wait in this policy's queue. */
    public void onWait(LongConsumer listener) {
        waitListeners.add(listener);
    }

    /** Changes a tier's limits at once. Permits already used stay used. */
    public synchronized void change(Tier tier, Limits limits) {
        tier.change(limits);
        tiers = rank(spec.tiers());
        refusedKeys.pardonAll();
    }

    /** Changes the mode at once. */
    public void change(Mode changed) {
        mode = changed;
        refusedKeys.pardonAll();
    }

    /** Returns whether keys of this kind, passed in by code or an operator, are to be shown as fingerprints. */
    public boolean mayBeSecret(String key) {
        return !spec.keyIsKnown() || spec.key().mayBeSecret(key);
    }

    /** Returns a key's tier as far as the key alone tells it. */
    public Tier tierOf(String key) {
        return tiers.of(key, keyedByAddress);
    }

    /** Returns the keys that were refused lately, most refused first. */
    public List<RefusedKeys.Entry> refusedLately() {
        return refusedKeys.recent(clock.epochNanos());
    }

    /**
     * Returns what is known of a key or fingerprint that a person typed. Only a refusal tells a key's roles and where it
     * came from, so any other key gets the tier that it tells by itself, and counts as a secret.
     */
    public RefusedKeys.Entry identify(String typed) {
        String key = Fingerprint.is(typed)
                ? typed.toLowerCase(Locale.ROOT)
                : spec.key().normalize(typed);
        List<RefusedKeys.Entry> refused = refusedLately();
        // Keys from code and from expressions are never normalized, so the exact spelling goes first.
        return Stream.of(typed, key)
                .map(Fingerprint::of)
                .flatMap(sought -> refused.stream()
                        .filter(entry -> Fingerprint.of(entry.key()).equals(sought)))
                .findFirst()
                .orElseGet(() -> unrefused(key));
    }

    private RefusedKeys.Entry unrefused(String keyOrFingerprint) {
        String key = spec.tiers().stream()
                .flatMap(tier -> tier.keys.stream())
                .filter(listed -> Fingerprint.of(listed).equals(keyOrFingerprint))
                .findAny()
                .orElseGet(() -> Fingerprint.is(keyOrFingerprint) ? budgets.find(keyOrFingerprint) : keyOrFingerprint);
        return new RefusedKeys.Entry(key, true, tierOf(key), 0);
    }

    /** Returns a tier by name, ignoring letter case and dashes. */
    public @Nullable Tier tierNamed(String name) {
        return tiers.named(name);
    }

    /** Returns whether a tier goes by the user's roles. */
    public boolean needsRoles() {
        return tiers.needRoles();
    }

    /** Returns the name. */
    public String name() {
        return spec.terms().policy();
    }

    /** Returns the mode in force. */
    public Mode mode() {
        return mode;
    }

    /** Returns the configuration. */
    public PolicySpec spec() {
        return spec;
    }

    /** Returns where usage is kept. */
    public Budgets budgets() {
        return budgets;
    }
}
