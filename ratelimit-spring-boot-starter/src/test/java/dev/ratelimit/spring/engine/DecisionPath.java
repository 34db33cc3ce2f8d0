package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.KeyLimitedEvent;
import dev.ratelimit.spring.LimitResolver;
import dev.ratelimit.spring.QuotaWarningEvent;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.MemoryStore;
import dev.ratelimit.spring.support.GatedTime;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Timeout;

/** Policies over a memory store and a stopped clock, with a few places to wait in. */
@Timeout(60)
abstract class DecisionPath {

    static final Caller ANN = user("ann");
    static final Caller BOB = user("bob");

    final GatedTime time = new GatedTime();
    final List<KeyLimitedEvent> events = new CopyOnWriteArrayList<>();
    final List<QuotaWarningEvent> warnings = new CopyOnWriteArrayList<>();
    final HeapBound bound = new HeapBound(heapBound());
    final Policies policies = new Policies(places(), bound, events::add, warnings::add, resolver());
    final MemoryStore memory = new MemoryStore(time, bound);

    long heapBound() {
        return 64 << 20;
    }

    LimitResolver resolver() {
        return null;
    }

    int places() {
        return 4;
    }

    @AfterEach
    void releaseSleepersAndClose() {
        time.advance(Duration.ofDays(1));
        bound.close();
    }

    /** Runs work on a thread of the application's own. */
    static <T> CompletableFuture<T> aside(Supplier<T> work) {
        return CompletableFuture.supplyAsync(work, task -> {
            Thread thread = new Thread(task);
            thread.setDaemon(true);
            thread.start();
        });
    }

    /** Runs work on a thread of the server's, which needs a place to wait in. */
    static <T> CompletableFuture<T> served(Supplier<T> work) {
        return aside(() -> {
            WaitingRoom.markServerThread();
            return work.get();
        });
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
        return policy.spec().defaultTier();
    }

    static long remaining(Policy policy, String key) {
        return policy.limiter().decide(key, 0).remaining();
    }

    /** Returns a claim on one permit of each policy. */
    static List<Claim> claims(Caller caller, Policy... asked) {
        return Stream.of(asked).map(policy -> claim(policy, caller, 1)).toList();
    }

    /** Returns a request whose first stage has been admitted. */
    Admission admitted(Caller caller, Policy... asked) {
        Admission admission = policies.newAdmission();
        assertThat(admission.admit(claims(caller, asked))).isNull();
        return admission;
    }

    /** Returns a request whose first stage has been refused. */
    Admission refused(Caller caller, Policy... asked) {
        Admission admission = policies.newAdmission();
        assertThat(admission.admit(claims(caller, asked))).isNotNull();
        return admission;
    }

    /** Returns the refusal, or null. */
    RateLimitExceededException admit(Caller caller, Policy... asked) {
        Claim refusing = policies.newAdmission().admit(claims(caller, asked));
        return refusing == null ? null : refusing.toException();
    }

    Draft policy(String name, String limits) {
        return new Draft(name, limits);
    }

    final class Draft {

        private final String name;
        private final List<Tier> tiers = new ArrayList<>();
        private Key key = Key.USER;
        private List<Long> bans = List.of();
        private int warnAt;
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

        Draft banFor(long... seconds) {
            bans = LongStream.of(seconds).mapToObj(DecisionPath::seconds).toList();
            return this;
        }

        Draft warnAt(int percent) {
            warnAt = percent * StoreOptions.WHOLE / 100;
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
            return addOn(memory);
        }

        Policy addOn(Store store) {
            return policies.add(new PolicySpec(
                    new StoreOptions(name, 0, bans, warnAt, countOnly != null, 0, OnStoreFailure.LOCAL),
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
