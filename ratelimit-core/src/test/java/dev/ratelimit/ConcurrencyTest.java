package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision.Quota;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConcurrencyTest {

    private static final int THREADS = 64;

    private final Client client = new Client();

    @ParameterizedTest
    @EnumSource
    void manyThreadsOnAStoppedClockGetExactlyTheLimit(Algorithm algorithm) throws Exception {
        RateLimiter limiter = RateLimiter.of(client.time, Limit.parse("20000/hour " + algorithm));

        assertThat(admitted(500, limiter::tryAcquire)).isEqualTo(algorithm == Algorithm.LEAKY_BUCKET ? 1 : 20_000);
    }

    @Test
    void racingCallsChargeAllLimitsOrNone() throws Exception {
        Limits limits = Client.limits("9000/day, 8000/day sliding-window, 5000/hour fixed-window");

        assertThat(admitted(200, () -> client.usage.tryTake(limits, 1, client.now(), client.time) == 0))
                .isEqualTo(5000);
        assertThat(client.usage.look(limits, 0, 0, client.now()).quotas())
                .extracting(Quota::remaining)
                .containsExactly(4000L, 3000L, 0L);
    }

    @Test
    void callersOnARunningClockAreNotRefusedWithinTheBurst() throws Exception {
        AtomicLong clock = new AtomicLong(client.now());
        RateLimiter limiter = RateLimiter.of(clock::incrementAndGet, Limit.parse(THREADS + "/hour"));

        assertThat(admitted(1, limiter::tryAcquire)).isEqualTo(THREADS);
    }

    @ParameterizedTest
    @ValueSource(strings = {"2/s", "2/s fixed-window", "2/s sliding-window", "2/s sliding-counter", "9/min, 2/s"})
    void aCallerThatWasOvertakenAfterReadingTheClockStillGetsItsPermit(String text) {
        Limits limits = Client.limits(text);
        for (long lag : new long[] {1, 300_000, 60_000_000_000L}) {
            Client lean = afterOneTake(limits);
            Client reporting = afterOneTake(limits);
            long stale = lean.now() - lag;

            assertThat(lean.usage.tryTake(limits, 1, stale, lean.time)).isZero();
            assertThat(lean.usage.tryTake(limits, 1, stale, lean.time)).isPositive();
            assertThat(reporting.usage.take(limits, 1, 0, stale, reporting.time).allowed())
                    .isTrue();
        }
    }

    @Test
    void anOvertakenCallerStillGetsItsPlaceInTheQueue() {
        Limits limits = Client.limits("1/s leaky-bucket");
        Client overtaken = afterOneTake(limits);

        Decision decision = overtaken.usage.take(limits, 1, 1_000_000_000, overtaken.now() - 5, overtaken.time);

        assertThat(decision.allowed()).isTrue();
    }

    @Test
    void anOvertakenCallerStillGetsItsPermitUnderAChangedLimit() {
        client.take("1/s", 1);

        assertThat(client.usage.tryTake(Client.limits("1/s burst 2"), 1, client.now() - 1, client.time))
                .isZero();
    }

    @ParameterizedTest
    @EnumSource
    void aRefusalWellAfterTheLastTakeReadsNoClock(Algorithm algorithm) {
        Limits limits = Client.limits("1/s " + algorithm);
        client.usage.tryTake(limits, 1, client.now(), client.time);

        long wait = client.usage.tryTake(limits, 1, client.now() + 1_000_000, () -> {
            throw new AssertionError("read the clock");
        });

        assertThat(wait).isPositive();
    }

    @Test
    void aBucketThatWasReplacedUnderACallerSendsItToTheSuccessor() {
        Limit limit = Limit.parse("5/s");
        long now = client.now();
        LimitState bucket = LimitState.of(limit);
        bucket.take(limit, 1, now, now, now, true);
        long freshAt = bucket.freshAt();

        bucket.moveTo(Limit.parse("9/s"), 1, now, now);

        assertThat(bucket.take(limit, 1, now, now, now, true)).isEqualTo(LimitState.RETRY);
        assertThat(bucket.refund(1, 1, now, freshAt, now)).isFalse();
        assertThat(bucket.freshAt()).isEqualTo(freshAt);
    }

    private static Client afterOneTake(Limits limits) {
        Client client = new Client();
        client.usage.tryTake(limits, 1, client.now(), client.time);
        return client;
    }

    private static int admitted(int callsEach, BooleanSupplier call) throws Exception {
        CyclicBarrier start = new CyclicBarrier(THREADS);
        Callable<Integer> caller = () -> {
            start.await();
            int admitted = 0;
            for (int i = 0; i < callsEach; i++) {
                admitted += call.getAsBoolean() ? 1 : 0;
            }
            return admitted;
        };
        ExecutorService pool = Executors.newFixedThreadPool(THREADS);
        try {
            int admitted = 0;
            for (Future<Integer> result : pool.invokeAll(Collections.nCopies(THREADS, caller))) {
                admitted += result.get();
            }
            return admitted;
        } finally {
            pool.shutdownNow();
        }
    }
}
