package dev.ratelimit.spring.policy;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.KeyLimitedEvent;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.MemoryStore;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.Terms;
import dev.ratelimit.spring.support.GatedTime;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Timeout;

/** Policies over a memory store and a stopped clock, with room for two callers to wait. */
@Timeout(60)
abstract class DecisionPath {

    static final Caller ANN = user("ann");
    static final Caller BOB = user("bob");

    final GatedTime time = new GatedTime();
    final List<KeyLimitedEvent> events = new CopyOnWriteArrayList<>();
    final Policies policies = new Policies(2, events::add);
    final MemoryStore memory = new MemoryStore(time, 1 << 24);

    final List<String> calls = Collections.synchronizedList(new ArrayList<>());

    /** The memory store, but for the hint and a record of how it is asked. */
    Store hinting(boolean expectsRefusal) {
        return terms -> {
            Budgets real = memory.open(terms);
            return (Budgets) Proxy.newProxyInstance(
                    getClass().getClassLoader(), new Class<?>[] {Budgets.class}, (proxy, method, arguments) -> {
                        if (method.getName().matches("decide|glance")) {
                            calls.add(method.getName() + " " + terms.policy());
                        }
                        return method.getName().equals("expectsRefusal")
                                ? expectsRefusal
                                : method.invoke(real, arguments);
                    });
        };
    }

    /** Gives no hints, so that a refused group has to take and give back, as it does in a race or on Redis. */
    Store store() {
        return hinting(false);
    }

    @AfterEach
    void releaseSleepersAndClose() {
        time.advance(Duration.ofDays(1));
        memory.close();
    }

    static Caller user(String name) {
        return new Caller() {
            @Override
            public String user() {
                return name;
            }
        };
    }

    static Limits limits(String text) {
        return Limits.parse(text, Algorithm.TOKEN_BUCKET, ZoneOffset.UTC);
    }

    static long seconds(long seconds) {
        return Duration.ofSeconds(seconds).toNanos();
    }

    static Claim claim(Policy policy, Caller caller, long cost) {
        return policy.claim(caller, policy.spec().key(), part -> null, cost, null);
    }

    static Tier counts(Policy policy) {
        return policy.spec().tiers().get(0);
    }

    static long remaining(Policy policy, String key) {
        return policy.decide(key, 0).remaining();
    }

    /** Returns an undecided admission with one permit of each policy. */
    Admission request(Caller caller, Policy... asked) {
        Admission admission = policies.newAdmission();
        for (Policy policy : asked) {
            admission.add(claim(policy, caller, 1));
        }
        return admission;
    }

    /** Returns the refusal, or null. */
    RateLimitExceededException admit(Caller caller, Policy... asked) {
        return request(caller, asked).admit();
    }

    Draft policy(String name, String limits) {
        return new Draft(name, limits);
    }

    final class Draft {

        private final String name;
        private final List<Tier> tiers = new ArrayList<>();
        private Key key = Key.USER;
        private long ban;
        private Long maxWait;
        private CountOnly countOnly;
        private Mode mode = Mode.ENFORCE;

        Draft(String name, String limits) {
            this.name = name;
            tiers.add(Tier.byDefault(limits(limits)));
        }

        Draft key(String part) {
            key = new Key(List.of(KeyPart.parse(part, Set.of())));
            return this;
        }

        Draft tier(Tier tier) {
            tiers.add(tier);
            return this;
        }

        Draft banFor(long seconds) {
            ban = seconds(seconds);
            return this;
        }

        Draft maxWait(long seconds) {
            maxWait = seconds(seconds);
            return this;
        }

        Draft countOnly(String... outcomes) {
            countOnly = new CountOnly(List.of(outcomes));
            return this;
        }

        Draft mode(Mode chosen) {
            mode = chosen;
            return this;
        }

        Policy add() {
            return addOn(store());
        }

        Policy addOn(Store store) {
            return policies.add(new PolicySpec(
                    new Terms(name, 0, ban, countOnly != null, 0, OnStoreFailure.LOCAL),
                    store,
                    tiers,
                    Algorithm.TOKEN_BUCKET,
                    ZoneOffset.UTC,
                    key,
                    true,
                    1,
                    maxWait,
                    countOnly,
                    mode,
                    PolicySpec.DEFAULT_HEADERS,
                    List.of(),
                    List.of()));
        }
    }
}
