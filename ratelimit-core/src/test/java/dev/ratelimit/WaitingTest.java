package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@Timeout(30)
class WaitingTest {

    private static final Duration SECOND = Duration.ofSeconds(1);

    private final Client client = new Client();

    @Test
    void aLeakyBucketSpacesCallsEvenlyUntilTheWaitIsTooLong() throws InterruptedException {
        List<Long> sleeps = new ArrayList<>();
        RateLimiter limiter = RateLimiter.of(
                new TimeSource() {
                    @Override
                    public long epochNanos() {
                        return 0;
                    }

                    @Override
                    public void sleepUntil(long epochNanos) {
                        sleeps.add(epochNanos / 1_000_000);
                    }
                },
                Limit.parse("5/s leaky-bucket"));

        for (int call = 0; call < 10; call++) {
            assertThat(limiter.tryAcquire(1, SECOND)).isEqualTo(call < 6);
        }
        assertThat(sleeps).containsExactly(200L, 400L, 600L, 800L, 1000L);
    }

    @ParameterizedTest
    @EnumSource
    void aWaiterGoesOnWhenTheClockReachesItsTurn(Algorithm algorithm) throws Exception {
        RateLimiter limiter = spentLimiter(algorithm);
        FutureTask<Void> waiter = acquisition(limiter);
        startAndAwaitSleep(waiter);
        assertThat(waiter).isNotDone();

        client.time.advance(Duration.ofHours(2));

        assertThat(waiter).succeedsWithin(Duration.ofSeconds(20));
    }

    @ParameterizedTest
    @EnumSource
    void anInterruptedWaiterGivesItsPermitBack(Algorithm algorithm) {
        RateLimiter limiter = spentLimiter(algorithm);
        Duration wait = limiter.decide(1).retryAfter();
        FutureTask<Void> waiter = acquisition(limiter);
        Thread thread = startAndAwaitSleep(waiter);
        assertThat(limiter.decide(1).retryAfter()).isGreaterThan(wait);

        thread.interrupt();

        assertThatExceptionOfType(ExecutionException.class)
                .isThrownBy(waiter::get)
                .withCauseInstanceOf(InterruptedException.class);
        assertThat(limiter.decide(1).retryAfter()).isEqualTo(wait);
    }

    @Test
    void aThreadThatIsAlreadyInterruptedTakesNothing() {
        RateLimiter limiter = RateLimiter.of("1/day");
        Thread.currentThread().interrupt();

        assertThatExceptionOfType(InterruptedException.class).isThrownBy(() -> limiter.acquire(1));
        assertThat(Thread.interrupted()).isFalse();
        assertThat(limiter.tryAcquire()).isTrue();
    }

    @Test
    void aStoppedClockDelaysAWaiterByTheRealTimeAndNoLonger() throws InterruptedException {
        RateLimiter limiter = RateLimiter.of(client.time, Limit.parse("1/70ms"));
        limiter.acquire(1);
        long before = System.nanoTime();

        limiter.acquire(1);

        assertThat(Duration.ofNanos(System.nanoTime() - before)).isGreaterThanOrEqualTo(Duration.ofMillis(70));
    }

    @Test
    void extremeTimeoutsAndCostsGiveAnAnswerAtOnce() throws InterruptedException {
        RateLimiter limiter = RateLimiter.of(client.time, Limit.parse("2/day"));

        assertThat(limiter.tryAcquire(1, Duration.ofSeconds(Long.MAX_VALUE))).isTrue();
        assertThat(limiter.tryAcquire(1, Duration.ofSeconds(Long.MIN_VALUE))).isTrue();
        assertThat(limiter.tryAcquire(1, Duration.ofHours(11))).isFalse();
        assertThatIllegalArgumentException()
                .isThrownBy(() -> limiter.acquire(3))
                .withMessage("3 permits can never be granted under 2/day");
    }

    @ParameterizedTest
    @EnumSource
    void anEndlessQueueStopsGrowingBeforeItOverflows(Algorithm algorithm) {
        int queued = 0;
        for (int call = 0; call < 400; call++) {
            queued += client.queue("1/year " + algorithm, 1, Duration.ofNanos(Long.MAX_VALUE))
                            .allowed()
                    ? 1
                    : 0;
        }
        assertThat(queued).isBetween(25, 51);
    }

    @Test
    void aSlotInTheMiddleOfAQueueIsNotGivenOutAgain() {
        String limit = "5/s leaky-bucket";
        client.take(limit, 1);
        Decision middle = client.queue(limit, 1, SECOND);
        Decision last = client.queue(limit, 1, SECOND);
        // What the middle caller reports if the last one gets in between its take and its reading of the quota.
        Decision overtaken = new Decision(
                true,
                middle.epochNanos(),
                middle.waitNanos(),
                client.usage
                        .look(Client.limits(limit), 0, 0, middle.epochNanos())
                        .quotas());

        client.giveBack(limit, 1, overtaken);

        assertThat(last.retryAfter()).isZero();
        assertThat(client.queue(limit, 1, SECOND).epochNanos()).isEqualTo(last.epochNanos() + 200_000_000);
    }

    private RateLimiter spentLimiter(Algorithm algorithm) {
        RateLimiter limiter = RateLimiter.of(client.time, Limit.parse("1/hour " + algorithm));
        limiter.tryAcquire();
        return limiter;
    }

    private static FutureTask<Void> acquisition(RateLimiter limiter) {
        return new FutureTask<>(() -> {
            limiter.acquire(1);
            return null;
        });
    }

    private static Thread startAndAwaitSleep(FutureTask<Void> waiter) {
        Thread thread = new Thread(waiter);
        thread.setDaemon(true);
        thread.start();
        while (thread.isAlive() && thread.getState() != Thread.State.TIMED_WAITING) {
            Thread.onSpinWait();
        }
        return thread;
    }
}
