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
import java.util.function.BiConsumer;
import org.jetbrains.lincheck.Lincheck;
import org.junit.jupiter.api.Test;

/** Has Lincheck choose where threads switch while a key is evicted. It tries more schedules with -Dstress. */
class EvictionInterleavingsTest {

    private static final int SCHEDULES = System.getProperty("stress") == null ? 100 : 5_000;

    private static final Limits ONE_PERMIT = limits("1/100ms");
    private static final Limits AMPLE = limits("9/day");

    @Test
    void aKeyThatIsCrowdedOutDuringADecisionGrantsItsOnePermitOnce() {
        grantsOnce(1, Duration.ofMinutes(5), (accounts, budgets) -> take(budgets, "other", AMPLE, 1));
    }

    @Test
    void aRecoveredKeyThatIsDroppedDuringADecisionGrantsItsOnePermitOnce() {
        grantsOnce(1, Duration.ofMillis(100), (accounts, budgets) -> accounts.tidy(0));
    }

    /** Two threads ask for the permit of a key that has been idle, and one of them first has it evicted. */
    private static void grantsOnce(long maxKeys, Duration idle, BiConsumer<Accounts, Budgets> evict) {
        Terms terms = terms(maxKeys, Duration.ZERO);
        Lincheck.runConcurrentTest(SCHEDULES, () -> {
            ManualTimeSource clock = new ManualTimeSource(Instant.EPOCH);
            Accounts accounts = new Accounts(terms, clock, 0);
            Budgets budgets = new MemoryBudgets(terms, clock, accounts);
            take(budgets, "key", ONE_PERMIT, 1);
            clock.advance(idle);
            AtomicInteger allowed = new AtomicInteger();
            together(() -> allowed.addAndGet(take(budgets, "key", ONE_PERMIT, 1)), () -> {
                evict.accept(accounts, budgets);
                allowed.addAndGet(take(budgets, "key", ONE_PERMIT, 1));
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
