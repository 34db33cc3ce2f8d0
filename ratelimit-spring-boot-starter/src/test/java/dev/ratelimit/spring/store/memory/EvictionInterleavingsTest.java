package dev.ratelimit.spring.store.memory;

import static dev.ratelimit.spring.store.memory.MemoryStoreTest.ask;
import static dev.ratelimit.spring.store.memory.MemoryStoreTest.change;
import static dev.ratelimit.spring.store.memory.MemoryStoreTest.decide;
import static dev.ratelimit.spring.store.memory.MemoryStoreTest.limits;
import static dev.ratelimit.spring.store.memory.MemoryStoreTest.options;
import static dev.ratelimit.spring.store.memory.MemoryStoreTest.take;
import static dev.ratelimit.spring.store.memory.MemoryStoreTest.withHolds;

import dev.ratelimit.Limits;
import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.StoreOptions;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jetbrains.lincheck.Lincheck;
import org.junit.jupiter.api.Test;

/** Has Lincheck choose where threads switch while a key is evicted or settled. It tries more schedules with -Dstress. */
class EvictionInterleavingsTest {

    private static final boolean STRESS = !System.getProperty("stress", "false").equals("false");
    private static final int SCHEDULES = STRESS ? 5_000 : 100;

    private static final Limits ONE_PERMIT = limits("1/100ms");
    private static final Limits AMPLE = limits("9/day");
    private static final HeapBound BOUND = new HeapBound(1 << 20);

    @Test
    void aKeyThatIsCrowdedOutDuringADecisionGrantsItsOnePermitOnce() throws Exception {
        check("crowded-out");
    }

    @Test
    void aRecoveredKeyThatIsDroppedDuringADecisionGrantsItsOnePermitOnce() throws Exception {
        check("recovered");
    }

    @Test
    void holdsPlainTakesAndSettlementsOnOneKeyNeverExceedTheLimit() throws Exception {
        check("settled");
    }

    /**
     * Lincheck rewinds all that a run can reach. Caffeine reaches the common pool, and through a worker that an earlier
     * test started, every other thread. So each scenario has a JVM of its own.
     */
    private static void check(String scenario) throws IOException, InterruptedException {
        ChildJvm.run(EvictionInterleavingsTest.class, scenario, "-Xmx512m", "-Dstress=" + STRESS);
    }

    public static void main(String[] arguments) {
        // Lincheck must be in charge of every thread, so the janitor stops.
        BOUND.close();
        switch (arguments[0]) {
            case "crowded-out" -> grantsOnce(1, Duration.ofMinutes(5), keyspace -> take(keyspace, "other", AMPLE, 1));
            case "recovered" -> grantsOnce(1, Duration.ofMillis(100), keyspace -> keyspace.cache.tidy());
            case "settled" -> {
                staysWithinTheLimit("token-bucket", 1);
                staysWithinTheLimit("token-bucket", 0);
                staysWithinTheLimit("sliding-window", 1);
            }
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }

    /** One thread settles a hold while another takes a permit, and a third holds, takes and settles. */
    private static void staysWithinTheLimit(String algorithm, int charged) {
        Limits limits = limits("2/day " + algorithm);
        StoreOptions options = withHolds(1, Duration.ZERO);
        Lincheck.runConcurrentTest(SCHEDULES, () -> {
            Keyspace keyspace = open(options, new ManualTimeSource(Instant.EPOCH));
            Result first = ask(keyspace, "key", limits, Acquire.Intent.TAKE, 1);
            AtomicInteger counted = new AtomicInteger(charged);
            together(
                    () -> change(new Change.Settle(first, charged)),
                    () -> counted.addAndGet(decide(keyspace, "key", limits).allowed() ? 1 : 0),
                    () -> {
                        Result second = ask(keyspace, "key", limits, Acquire.Intent.TAKE, 2);
                        counted.addAndGet(take(keyspace, "key", limits, 1));
                        if (second.isGrant()) {
                            change(new Change.Settle(second, 1));
                            counted.incrementAndGet();
                        }
                    });
            // Taking what is left shows a permit that was lost, as well as one that was granted twice.
            if (counted.addAndGet(take(keyspace, "key", limits, 2)) != 2) {
                throw new AssertionError("Counted " + counted);
            }
        });
    }

    /** Two threads ask for the permit of a key that has been idle, and one of them first has it evicted. */
    private static void grantsOnce(long maxKeys, Duration idle, Consumer<MemoryKeyspace> evict) {
        StoreOptions options = options(maxKeys, Duration.ZERO);
        Lincheck.runConcurrentTest(SCHEDULES, () -> {
            ManualTimeSource clock = new ManualTimeSource(Instant.EPOCH);
            MemoryKeyspace keyspace = open(options, clock);
            take(keyspace, "key", ONE_PERMIT, 1);
            clock.advance(idle);
            AtomicInteger allowed = new AtomicInteger();
            together(() -> allowed.addAndGet(take(keyspace, "key", ONE_PERMIT, 1)), () -> {
                evict.accept(keyspace);
                allowed.addAndGet(take(keyspace, "key", ONE_PERMIT, 1));
            });
            if (allowed.get() != 1) {
                throw new AssertionError("Granted " + allowed);
            }
        });
    }

    private static MemoryKeyspace open(StoreOptions options, TimeSource clock) {
        return (MemoryKeyspace) new MemoryStore(clock, BOUND).open(options);
    }

    private static void together(Runnable... work) {
        List<Thread> threads = Stream.of(work).map(Thread::new).toList();
        threads.forEach(Thread::start);
        try {
            for (Thread thread : threads) {
                thread.join();
            }
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }
}
