package dev.ratelimit.spring.store;

import static dev.ratelimit.spring.store.MemoryStoreTest.limits;
import static dev.ratelimit.spring.store.MemoryStoreTest.take;
import static dev.ratelimit.spring.store.MemoryStoreTest.terms;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.TimeSource;
import java.time.Duration;
import java.time.Instant;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How long a key stays once it equals a new one, and that dropping it hands nothing back. */
class RecoveredKeysTest {

    private static final Limits BRIEF = limits("1000/s");
    private static final Limits DAILY = limits("5/day");

    private final ManualTimeSource time = new ManualTimeSource(Instant.parse("2027-01-01T00:00:00Z"));
    private Accounts accounts;
    private Budgets budgets;

    private void open(Terms terms, TimeSource clock) {
        accounts = new Accounts(terms, clock, 0);
        budgets = new MemoryBudgets(terms, clock, accounts);
    }

    private void fill(String prefix, int keys, Limits limits) {
        IntStream.range(0, keys).forEach(i -> take(budgets, prefix + i, limits, 1));
    }

    private void tidyAfter(Duration pause) {
        time.advance(pause);
        accounts.tidy(0);
    }

    @ParameterizedTest
    @CsvSource({"10, 1", "100000, 6"})
    void aRecoveredKeyStaysLongerAmongMoreKeys(int others, int seconds) {
        open(terms(1_000_000, Duration.ZERO), time);
        fill("other", others, DAILY);
        tidyAfter(Duration.ZERO);
        take(budgets, "brief", BRIEF, 1);

        tidyAfter(Duration.ofSeconds(seconds));
        assertThat(budgets.keys()).isEqualTo(others + 1);

        tidyAfter(Duration.ofSeconds(seconds));
        assertThat(budgets.keys()).isEqualTo(others);
    }

    @Test
    void aKeyInUseKeepsItsAccountThoughItRecoversBetweenCalls() {
        open(terms(100, Duration.ZERO), time);
        take(budgets, "key", BRIEF, 1);
        Account first = accounts.peek("key");

        for (int call = 0; call < 100; call++) {
            tidyAfter(Duration.ofMillis(900));
            take(budgets, "key", BRIEF, 1);
        }

        assertThat(accounts.peek("key")).isSameAs(first);
    }

    @Test
    void keysThatWereProtectedFromAFloodLeaveOnceTheyHaveRecovered() {
        open(terms(100, Duration.ZERO), time);
        IntStream.range(0, 20).forEach(i -> take(budgets, "exhausted" + i, DAILY, 5));
        fill("new", 5000, DAILY);
        long evictions = budgets.evictions();

        tidyAfter(Duration.ofDays(2));

        assertThat(budgets.keys()).isZero();
        assertThat(budgets.evictions()).isEqualTo(evictions);
    }

    @ParameterizedTest
    @CsvSource({"65, 75", "66, 10"})
    void recoveredKeysGoAtOnceFromACacheOverThreeQuartersFull(int recovered, int keysLeft) {
        open(terms(100, Duration.ZERO), time);
        fill("live", 10, DAILY);
        fill("recovered", recovered, BRIEF);

        tidyAfter(Duration.ofMillis(1));

        assertThat(budgets.keys()).isEqualTo(keysLeft);
        assertThat(budgets.evictions()).isZero();
    }

    @Test
    void wavesOfKeysThatSoonRecoverCrowdOutNoLiveKeyAndLiftNoBan() {
        open(terms(100, Duration.ofHours(1)), time);
        take(budgets, "live", DAILY, 1);
        take(budgets, "banned", limits("1/ms"), 2);

        for (int wave = 0; wave < 10; wave++) {
            fill(wave + "-", 90, BRIEF);
            tidyAfter(Duration.ofMillis(10));
        }

        assertThat(budgets.evictions()).isZero();
        assertThat(take(budgets, "banned", BRIEF, 1)).isZero();
        assertThat(take(budgets, "live", DAILY, 5)).isEqualTo(4);
    }

    @Test
    void aThreadThatStillHoldsADroppedAccountLearnsThatItsTakeIsVoid() {
        open(terms(1, Duration.ZERO), time);
        take(budgets, "key", BRIEF, 1);
        Account held = accounts.peek("key");
        assertThat(held.isCached()).isTrue();

        tidyAfter(Duration.ofMillis(1));
        held.tryTake(BRIEF, 1, time.epochNanos(), time);

        assertThat(held.isCached()).isFalse();
    }

    @ParameterizedTest
    @ValueSource(strings = {"token-bucket", "fixed-window", "sliding-window"})
    void aCallThatReadTheClockWhileItsKeyWasSpentIsRefusedThoughTheKeyIsDroppedMeanwhile(String algorithm)
            throws InterruptedException {
        Limits limits = limits("1/min " + algorithm);
        AtomicReference<Thread> overtaking = new AtomicReference<>();
        // Provisional permits are decided under the key's lock.
        Terms locking = new Terms("test", 1, Duration.ofHours(1).toNanos(), true, 0, OnStoreFailure.LOCAL);
        open(locking, () -> {
            long reading = time.epochNanos();
            runAsFarAsItCan(overtaking.getAndSet(null));
            return reading;
        });
        take(budgets, "key", limits, 1);
        time.advance(Duration.ofSeconds(59));
        Thread janitor = new Thread(() -> tidyAfter(Duration.ofSeconds(1)));
        overtaking.set(janitor);

        Decision decision = budgets.decide("key", limits, 1, 0, Intent.TAKE).decision();
        janitor.join();

        assertThat(decision.allowed()).isFalse();
        tidyAfter(Duration.ofMinutes(59));
        assertThat(take(budgets, "key", limits, 1)).as("still banned").isZero();
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void aCallThatIsOvertakenByTheDropOfItsKeyIsDecidedAfreshAndChargedOnce(int banHours) {
        Limits limits = limits("1/min");
        AtomicReference<Runnable> overtaking = new AtomicReference<>(() -> {});
        open(terms(1, Duration.ofHours(banHours)), () -> {
            long reading = time.epochNanos();
            overtaking.getAndSet(() -> {}).run();
            return reading;
        });
        take(budgets, "key", limits, 1);
        time.advance(Duration.ofSeconds(59));
        overtaking.set(() -> tidyAfter(Duration.ofSeconds(1)));

        Decision decision = budgets.decide("key", limits, 1, 0, Intent.TAKE).decision();

        assertThat(decision.allowed()).isTrue();
        assertThat(decision.epochNanos()).isEqualTo(time.epochNanos());
        assertThat(take(budgets, "key", limits, 1)).isZero();
    }

    @Test
    void ofTwoRefusalsAtOnceTheFirstSetsTheEndOfTheBan() {
        Account account = new Account();
        assertThat(account.ban(0, 100)).isEqualTo(100);
        assertThat(account.ban(10, 100)).isEqualTo(90);
        assertThat(account.ban(100, 100)).isEqualTo(100);
    }

    private static void runAsFarAsItCan(Thread thread) {
        if (thread != null) {
            thread.start();
            await().atMost(Duration.ofSeconds(30))
                    .until(thread::getState, Set.of(Thread.State.BLOCKED, Thread.State.TERMINATED)::contains);
        }
    }
}
