package dev.ratelimit.spring.store;

import static dev.ratelimit.spring.store.MemoryStoreTest.limits;
import static dev.ratelimit.spring.store.MemoryStoreTest.take;
import static dev.ratelimit.spring.store.MemoryStoreTest.terms;

import dev.ratelimit.Limits;
import dev.ratelimit.ManualTimeSource;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.jetbrains.lincheck.Lincheck;
import org.junit.jupiter.api.Test;

/** Has Lincheck choose where threads switch while a key is evicted. It tries more schedules with -Dstress. */
class EvictionInterleavingsTest {

    private static final int SCHEDULES = System.getProperty("stress") == null ? 100 : 5_000;

    @Test
    void aKeyThatExpiresDuringADecisionGrantsItsOnePermitOnce() {
        Limits limits = limits("1/min");
        Terms terms = terms(4, Duration.ZERO);
        Lincheck.runConcurrentTest(SCHEDULES, () -> {
            ManualTimeSource clock = new ManualTimeSource(Instant.EPOCH);
            Budgets budgets = new MemoryBudgets(terms, clock, new Accounts(terms, clock, 0));
            take(budgets, "key", limits, 1);
            clock.advance(Duration.ofMinutes(5));
            AtomicInteger allowed = new AtomicInteger();
            together(() -> allowed.addAndGet(take(budgets, "key", limits, 1)), () -> {
                take(budgets, "other", limits, 1);
                allowed.addAndGet(take(budgets, "key", limits, 1));
            });
            if (allowed.get() != 1) {
                throw new AssertionError("Granted " + allowed);
            }
        });
    }

    private static void together(Runnable first, Runnable second) {
        List<Thread> threads = List.of(new Thread(first), new Thread(second));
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
