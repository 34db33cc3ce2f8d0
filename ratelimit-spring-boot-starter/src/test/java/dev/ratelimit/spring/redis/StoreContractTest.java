package dev.ratelimit.spring.redis;

import static dev.ratelimit.spring.redis.Instances.allows;
import static dev.ratelimit.spring.redis.Instances.limits;
import static dev.ratelimit.spring.redis.Instances.remaining;
import static dev.ratelimit.spring.redis.Instances.successes;
import static dev.ratelimit.spring.redis.Instances.take;
import static dev.ratelimit.spring.redis.Instances.terms;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Intent;
import dev.ratelimit.spring.store.MemoryStore;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.Verdict;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What {@link Budgets} promises, asked of each store. */
class StoreContractTest {

    @Nested
    class InMemory extends Contract {

        private final ManualTimeSource time = new ManualTimeSource(Instant.parse("2090-01-01T00:00:00Z"));
        private final MemoryStore memory = new MemoryStore(time, 64 << 20);

        @Override
        Store store() {
            return memory;
        }

        @Override
        void advance(Duration step) {
            time.advance(step);
        }

        @AfterAll
        void stop() {
            memory.close();
        }
    }

    @Nested
    class InRedis extends Contract {

        private StoppedRedis redis;

        @BeforeAll
        void start() {
            redis = new StoppedRedis();
        }

        @Override
        Store store() {
            return redis.store;
        }

        @Override
        void advance(Duration step) {
            redis.advance(step);
        }

        @AfterAll
        void stop() throws Exception {
            if (redis != null) {
                redis.close();
            }
        }
    }

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class Contract {

        private static final long DAY = Duration.ofDays(1).toNanos();

        private Budgets budgets;

        abstract Store store();

        abstract void advance(Duration step);

        @BeforeEach
        void openAtMidnight() {
            budgets = store().open(terms());
            advance(Duration.ofNanos(DAY - budgets.clock().epochNanos() % DAY));
        }

        private void reopen(Duration ban, boolean provisional) {
            budgets = store().open(terms(ban, provisional, 0, OnStoreFailure.DENY));
        }

        private Decision decide(String limits, long cost, Duration maxWait, Intent intent) {
            return budgets.decide("key", limits(limits), cost, maxWait.toNanos(), intent)
                    .decision();
        }

        private Decision spend(String limits, long cost) {
            return decide(limits, cost, Duration.ZERO, Intent.TAKE);
        }

        private long left(String limits) {
            return remaining(budgets, "key", limits(limits));
        }

        @ParameterizedTest
        @EnumSource
        void racingThreadsGetExactlyTheLimit(Algorithm algorithm) {
            Limits limits = limits("100/min " + algorithm);
            long maxWait =
                    algorithm == Algorithm.LEAKY_BUCKET ? ofMillis(59_999).toNanos() : 0;

            assertThat(successes(
                            16,
                            20,
                            thread -> budgets.decide("key", limits, 1, maxWait, Intent.QUEUE)
                                    .decision()
                                    .allowed()))
                    .isEqualTo(100);
            assertThat(allows(budgets, "another key", limits)).isTrue();
        }

        @ParameterizedTest
        @EnumSource
        void aRetrySucceedsAtTheAdvertisedTimeAndNotBefore(Algorithm algorithm) {
            String limits = "4/min " + algorithm;
            advance(ofSeconds(7));
            spend(limits, 4);
            Duration wait = spend(limits, 1).retryAfter();

            advance(wait.minusMillis(1));
            assertThat(spend(limits, 1).retryAfter()).isEqualTo(ofMillis(1));
            advance(ofMillis(1));
            assertThat(spend(limits, 1).allowed()).isTrue();
        }

        @ParameterizedTest
        @EnumSource
        void permitsGivenBackCanBeTakenAgain(Algorithm algorithm) {
            Limits limits = limits("1/min " + algorithm);
            Verdict first = take(budgets, "key", limits);
            assertThat(allows(budgets, "key", limits)).isFalse();

            first.giveBack();

            assertThat(allows(budgets, "key", limits)).isTrue();
            assertThat(allows(budgets, "key", limits)).isFalse();
        }

        @ParameterizedTest
        @EnumSource
        void aLateGiveBackOrOneFromBeforeAResetFreesNothing(Algorithm algorithm) {
            Limits limits = limits("1/min " + algorithm);
            Verdict late = take(budgets, "key", limits);
            advance(ofMinutes(2));
            Verdict beforeReset = take(budgets, "key", limits);
            late.giveBack();
            assertThat(allows(budgets, "key", limits)).isFalse();

            budgets.reset("key");
            assertThat(allows(budgets, "key", limits)).isTrue();
            beforeReset.giveBack();
            assertThat(allows(budgets, "key", limits)).isFalse();
        }

        @Test
        void aRefusalByOneLimitChargesNoOther() {
            String limits = "10/h, 2/min fixed-window, 5/h sliding-window";
            spend(limits, 2);

            Decision refusal = spend(limits, 1);

            assertThat(refusal.retryAfter()).isEqualTo(ofMinutes(1));
            assertThat(refusal.quotas()).extracting(Decision.Quota::remaining).containsExactly(8L, 0L, 3L);
        }

        @Test
        void aCostThatCannotFitIsRefusedForGoodAndStartsNoBan() {
            reopen(ofMinutes(5), false);

            assertThat(spend("5/s", 6).retryable()).isFalse();
            assertThat(spend("5/s", Long.MAX_VALUE).retryable()).isFalse();
            assertThat(spend("0/s", 1).retryable()).isFalse();
            assertThat(spend("5/s", 5).allowed()).isTrue();
        }

        @Test
        void aQueueLetsRequestsOutEvenlyAndOnlyItsLastPlaceComesBack() {
            Limits limits = limits("10/s leaky-bucket");
            Verdict[] queue = new Verdict[3];
            for (int i = 0; i < queue.length; i++) {
                queue[i] = budgets.decide("key", limits, 1, ofMillis(250).toNanos(), Intent.QUEUE);
                assertThat(queue[i].decision().waitNanos())
                        .isEqualTo(ofMillis(100L * i).toNanos());
            }

            queue[1].giveBack();
            assertThat(decide("10/s leaky-bucket", 1, ofMillis(250), Intent.QUEUE)
                            .retryAfter())
                    .isEqualTo(ofMillis(50));
            queue[2].giveBack();
            assertThat(decide("10/s leaky-bucket", 1, ofMillis(250), Intent.QUEUE)
                            .waitNanos())
                    .isEqualTo(ofMillis(200).toNanos());
        }

        @Test
        void aRequestThatMayNotQueueIsToldToComeBackSoonAndIsNotBanned() {
            reopen(ofMinutes(5), false);
            spend("1/10s", 1);

            assertThat(decide("1/10s", 1, ofSeconds(20), Intent.TAKE).retryAfter())
                    .isEqualTo(ofSeconds(1));
            assertThat(decide("1/10s", 1, ofSeconds(20), Intent.QUEUE).allowed())
                    .isTrue();
        }

        @Test
        void aBanOutlastsTheLimitAndIsNeitherStartedByALookNorProlongedByRetries() {
            reopen(ofMinutes(5), false);
            spend("1/s", 1);
            assertThat(budgets.glance("key", limits("1/s"), 1, 0).decision().retryAfter())
                    .isEqualTo(ofSeconds(1));

            assertThat(spend("1/s", 1).retryAfter()).isEqualTo(ofMinutes(5));
            advance(ofMinutes(4));
            assertThat(spend("1/s", 1).retryAfter()).isEqualTo(ofMinutes(1));
            assertThat(left("100/s")).isZero();
            advance(ofMinutes(1));
            assertThat(spend("1/s", 1).allowed()).isTrue();
        }

        @Test
        void permitsInFlightHoldOffABanUntilTheyAreKept() {
            reopen(ofMinutes(5), true);
            Verdict inFlight = take(budgets, "key", limits("1/min"));
            assertThat(spend("1/min", 1).retryAfter()).isEqualTo(ofSeconds(1));

            inFlight.keep();

            assertThat(spend("1/min", 1).retryAfter()).isEqualTo(ofMinutes(5));
        }

        @ParameterizedTest
        @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
        void usageCarriesOverToAChangedLimit(Algorithm algorithm) {
            spend("100/h " + algorithm, 10);

            assertThat(spend("5/h " + algorithm, 1).allowed()).isFalse();
            assertThat(left("200/h " + algorithm)).isEqualTo(190);
            assertThat(left("200/2h " + algorithm)).isEqualTo(200);
            assertThat(spend("100/h " + algorithm, 1).remaining()).isEqualTo(89);
        }

        @Test
        void aLongLogIsExactAcrossItsWholeLength() {
            String limits = "150/min sliding-window";
            Verdict early = take(budgets, "key", limits(limits));
            for (int i = 1; i < 150; i++) {
                advance(ofMillis(100));
                spend(limits, 1);
            }
            early.giveBack();

            assertThat(spend(limits, 101).retryAfter()).isEqualTo(ofMillis(60_000 + 100 * 100 - 149 * 100));
            advance(ofSeconds(57));
            assertThat(spend(limits, 1).remaining()).isEqualTo(119);
        }

        @Test
        void aDayEndsAtLocalMidnight() {
            Limits limits = Limits.parse("1/day", Algorithm.FIXED_WINDOW, ZoneId.of("Asia/Kolkata"));
            take(budgets, "key", limits);

            assertThat(take(budgets, "key", limits).decision().retryAfter())
                    .isEqualTo(Duration.ofHours(18).plusMinutes(30));
        }

        @Test
        void aKeyIsResetByItsFingerprintAndItsBanLifted() {
            reopen(ofMinutes(5), false);
            spend("1/h", 1);
            spend("1/h", 1);

            budgets.reset(budgets.find(Fingerprint.of("key")));

            assertThat(spend("1/h", 1).allowed()).isTrue();
        }

        @Test
        void resettingOnePolicyLeavesTheOthers() {
            Limits limits = limits("1/h");
            Budgets other = store().open(terms());
            take(other, "key", limits);
            assertThat(successes(4, 2, thread -> allows(budgets, "key" + thread, limits)))
                    .isEqualTo(4);

            budgets.resetAll();

            assertThat(successes(4, 2, thread -> allows(budgets, "key" + thread, limits)))
                    .isEqualTo(4);
            assertThat(allows(other, "key", limits)).isFalse();
        }
    }
}
