package dev.ratelimit.spring.store.memory;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.SettableClock;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Calls;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.KeyState;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.StoreOptions;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Sweeps and settlements once the system clock, which starts at noon on 10 March, has been set. */
class CorrectedKeysTest {

    private static final Limits DAILY = limits("10/day fixed-window");

    private final SettableClock clock = new SettableClock();
    private final HeapBound bound = new HeapBound(1 << 20);
    private final Keyspace keys = new MemoryStore(clock.time(), bound)
            .open(new StoreOptions("api", 0, List.of(), 0, true, 0, OnStoreFailure.LOCAL));

    @BeforeEach
    void stopTheJanitor() {
        bound.close();
    }

    private static Limits limits(String text) {
        return Limits.parse(text, Algorithm.TOKEN_BUCKET, ZoneOffset.UTC);
    }

    private Acquire request(Limits limits, long cost, long hold) {
        return new Acquire(keys, "ann", Intent.TAKE, limits, cost, 0, 0, hold, 0, 0);
    }

    private long remaining(Limits limits) {
        return Calls.lone(Acquire.peek(keys, "ann", limits, 0, 0)).decision().remaining();
    }

    @Test
    void anIdleKeyIsNotForgottenAtTheFalseMidnight() {
        Calls.lone(request(DAILY, 10, 0));
        clock.set(Instant.parse("2027-03-10T02:00:00Z"));

        clock.pass(Duration.ofHours(21));
        bound.tidy();

        assertThat(remaining(DAILY)).isZero();
    }

    @Test
    void aKeyThatIsIdleWhileTheClockGoesBackADayStartsAfreshAtTheTrueMidnight() {
        Calls.lone(request(DAILY, 10, 0));
        clock.set(Instant.parse("2027-03-09T22:00:00Z"));
        bound.tidy();

        clock.pass(Duration.ofHours(3));

        assertThat(remaining(DAILY)).isEqualTo(10);
    }

    @ParameterizedTest
    @CsvSource({
        "10/day fixed-window, 2027-03-12T07:00:00Z, 0",
        "10/day fixed-window, 2027-03-08T07:00:00Z, 0",
        "10/day fixed-window, 2027-03-12T07:00:00Z, 1",
        "10/hour, 2027-03-08T07:00:00Z, 0",
        "10/hour sliding-window, 2027-03-12T07:00:00Z, 0",
        "10/hour sliding-counter, 2027-03-08T07:00:00Z, 0"
    })
    void aGrantAfterACorrectionCanBeSettledForLess(String limit, Instant setTo, long hold) {
        Limits limits = limits(limit);
        clock.set(setTo);
        Result grant = Calls.lone(request(limits, 6, hold));

        Call.of(new Change.Settle(grant, 2)).await();

        assertThat(remaining(limits)).isEqualTo(8);
    }

    @Test
    void aKeyOnAStoresClockIgnoresTheCorrection() {
        long noon = clock.time().epochNanos();
        KeyState elsewhere = new KeyState();
        elsewhere.acquire(request(DAILY, 10, 0), noon, () -> noon);
        clock.set(Instant.parse("2027-03-12T07:00:00Z"));
        Calls.lone(request(DAILY, 1, 0));

        Result refusal = elsewhere.acquire(request(DAILY, 1, 0), noon, () -> noon);

        assertThat(refusal.decision().epochNanos()).isEqualTo(noon);
        assertThat(refusal.decision().retryAfter()).isEqualTo(Duration.ofHours(12));
    }
}
