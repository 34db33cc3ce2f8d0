package dev.ratelimit.spring.store;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.keep;
import static dev.ratelimit.spring.store.Calls.lone;
import static dev.ratelimit.spring.store.Calls.peek;
import static dev.ratelimit.spring.store.Calls.queue;
import static dev.ratelimit.spring.store.Calls.refund;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.request;
import static dev.ratelimit.spring.store.Calls.reset;
import static dev.ratelimit.spring.store.Calls.run;
import static dev.ratelimit.spring.store.Calls.settle;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Result.Status;
import dev.ratelimit.spring.store.shared.StoreKind;
import java.time.Duration;
import java.time.ZoneId;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** What {@link Store} promises, asked of each store. */
class StoreContractTest {

    @Nested
    class InMemory extends Contract {}

    @Nested
    @ParameterizedClass
    @EnumSource(StoreKind.class)
    class Shared extends Contract {
        @Parameter
        StoreKind kind;

        @BeforeParameterizedClassInvocation
        void start() throws Exception {
            changeTo(kind);
        }
    }

    abstract static class Contract extends OnStoppedStore {

        private static final long DAY = Duration.ofDays(1).toNanos();

        private Keyspace keys;

        private void advance(Duration step) {
            stopped.advance(step);
        }

        @BeforeEach
        void openAtMidnight() {
            keys = store().open(options());
            stopped.nextMidnight();
        }

        private void reopen(Duration ban, boolean hasHolds) {
            keys = store().open(options(ban, hasHolds, 0, OnStoreFailure.DENY));
        }

        private Decision spend(String limits, long cost) {
            return take(keys, "key", limits(limits), cost).decision();
        }

        private long left(String limits) {
            return remaining(keys, "key", limits(limits));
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
                            thread -> queue(keys, "key", limits, maxWait)
                                    .decision()
                                    .allowed()))
                    .isEqualTo(100);
            assertThat(allows(keys, "another key", limits)).isTrue();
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
            Result first = take(keys, "key", limits);
            assertThat(allows(keys, "key", limits)).isFalse();

            refund(first);

            assertThat(allows(keys, "key", limits)).isTrue();
            assertThat(allows(keys, "key", limits)).isFalse();
        }

        @ParameterizedTest
        @EnumSource
        void aLateGiveBackOrOneFromBeforeAResetFreesNothing(Algorithm algorithm) {
            Limits limits = limits("1/min " + algorithm);
            Result late = take(keys, "key", limits);
            advance(ofMinutes(2));
            Result beforeReset = take(keys, "key", limits);
            refund(late);
            assertThat(allows(keys, "key", limits)).isFalse();

            reset(keys, "key");
            assertThat(allows(keys, "key", limits)).isTrue();
            refund(beforeReset);
            assertThat(allows(keys, "key", limits)).isFalse();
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
            Result[] queue = new Result[3];
            for (int i = 0; i < queue.length; i++) {
                queue[i] = queue(keys, "key", limits, ofMillis(250).toNanos());
                assertThat(queue[i].decision().waitNanos())
                        .isEqualTo(ofMillis(100L * i).toNanos());
            }

            refund(queue[1]);
            assertThat(queue(keys, "key", limits, ofMillis(250).toNanos())
                            .decision()
                            .retryAfter())
                    .isEqualTo(ofMillis(50));
            refund(queue[2]);
            assertThat(queue(keys, "key", limits, ofMillis(250).toNanos())
                            .decision()
                            .waitNanos())
                    .isEqualTo(ofMillis(200).toNanos());
        }

        @Test
        void aRequestThatMayNotQueueIsToldToComeBackSoonAndIsNotBanned() {
            reopen(ofMinutes(5), false);
            spend("1/10s", 1);

            long maxWait = ofSeconds(20).toNanos();
            Acquire impatient = new Acquire(keys, keys.id("key"), Intent.TAKE, limits("1/10s"), 1, maxWait, 0, 0, 0, 0);
            assertThat(lone(impatient).decision().retryAfter()).isEqualTo(ofSeconds(1));
            assertThat(queue(keys, "key", limits("1/10s"), maxWait).decision().allowed())
                    .isTrue();
        }

        @Test
        void aBanOutlastsTheLimitAndIsNeitherStartedByALookNorProlongedByRetries() {
            reopen(ofMinutes(5), false);
            spend("1/s", 1);
            assertThat(peek(keys, "key", limits("1/s"), 1).retryAfter()).isEqualTo(ofSeconds(1));

            assertThat(spend("1/s", 1).retryAfter()).isEqualTo(ofMinutes(5));
            advance(ofMinutes(4));
            assertThat(spend("1/s", 1).retryAfter()).isEqualTo(ofMinutes(1));
            assertThat(left("100/s")).isZero();
            advance(ofMinutes(1));
            assertThat(spend("1/s", 1).allowed()).isTrue();
        }

        @Test
        void heldPermitsHoldOffABanUntilTheyAreKept() {
            reopen(ofMinutes(5), true);
            Result inFlight = take(keys, "key", limits("1/min"));
            assertThat(spend("1/min", 1).retryAfter()).isEqualTo(ofSeconds(1));

            keep(inFlight);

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
            Result early = take(keys, "key", limits(limits));
            for (int i = 1; i < 150; i++) {
                advance(ofMillis(100));
                spend(limits, 1);
            }
            refund(early);

            assertThat(spend(limits, 101).retryAfter()).isEqualTo(ofMillis(60_000 + 100 * 100 - 149 * 100));
            advance(ofSeconds(57));
            assertThat(spend(limits, 1).remaining()).isEqualTo(119);
        }

        @Test
        void aDayEndsAtLocalMidnight() {
            Limits limits = Limits.parse("1/day", Algorithm.FIXED_WINDOW, ZoneId.of("Asia/Kolkata"));
            take(keys, "key", limits);

            assertThat(take(keys, "key", limits).decision().retryAfter())
                    .isEqualTo(Duration.ofHours(18).plusMinutes(30));
        }

        @Test
        void aKeyIsResetByItsFingerprintAndItsBanLifted() {
            reopen(ofMinutes(5), false);
            spend("1/h", 1);
            spend("1/h", 1);

            reset(keys, keys.find(Fingerprint.of("key")));

            assertThat(spend("1/h", 1).allowed()).isTrue();
        }

        @Test
        void resettingOnePolicyLeavesTheOthers() {
            Limits limits = limits("1/h");
            Keyspace other = store().open(options());
            take(other, "key", limits);
            assertThat(successes(4, 2, thread -> allows(keys, "key" + thread, limits)))
                    .isEqualTo(4);

            keys.resetAll();

            assertThat(successes(4, 2, thread -> allows(keys, "key" + thread, limits)))
                    .isEqualTo(4);
            assertThat(allows(other, "key", limits)).isFalse();
        }

        @ParameterizedTest
        @EnumSource
        void aRefusalByTheSecondPolicyChargesNeither(Algorithm algorithm) {
            Limits limits = limits("1/min " + algorithm);
            Keyspace second = store().open(options());
            take(second, "key", limits);

            List<Result> results = run(one(keys, Intent.TAKE, limits), one(second, Intent.TAKE, limits));

            assertThat(results).map(Result::status).containsExactly(Status.FITS, Status.REFUSED);
            assertThat(results).map(result -> result.decision().remaining()).containsExactly(1L, 0L);
            assertThat(allows(keys, "key", limits)).isTrue();
            advance(results.get(1).decision().retryAfter());
            assertThat(allows(second, "key", limits)).isTrue();
        }

        private static Acquire one(Keyspace keyspace, Intent intent, Limits limits) {
            return request(keyspace, "key", intent, limits, 1, 0);
        }

        @ParameterizedTest
        @CsvSource({"TAKE, FITS, 5, PT5M", "TRY, GRANTED, 4, PT5M", "CHECK, GRANTED, 4, PT5M", "PEEK, GRANTED, 4, PT1M"
        })
        void onlyARefusedTakeStopsItsCallAndOnlyAPeekStartsNoBan(
                Intent intent, Status beside, long left, Duration wait) {
            Keyspace spent = store().open(options(ofMinutes(5), false, 0, OnStoreFailure.DENY));
            take(spent, "key", limits("1/min"));

            assertThat(run(one(spent, intent, limits("1/min")), one(keys, Intent.TAKE, limits("5/h"))))
                    .map(Result::status)
                    .containsExactly(Status.REFUSED, beside);

            assertThat(left("5/h")).isEqualTo(left);
            assertThat(peek(spent, "key", limits("1/min"), 1).retryAfter()).isEqualTo(wait);
        }

        @ParameterizedTest
        @CsvSource({"TAKE, GRANTED, 4", "TRY, GRANTED, 4", "CHECK, FITS, 5", "PEEK, FITS, 5"})
        void onlyTakesAndTriesAreChargedAndOnlyIfTheirCallIsGranted(Intent intent, Status status, long left) {
            Keyspace second = store().open(options());
            Acquire[] call = {one(keys, intent, limits("5/h")), one(second, Intent.TAKE, limits("1/h"))};

            assertThat(run(call)).map(Result::status).containsExactly(status, Status.GRANTED);
            assertThat(run(call)).map(Result::status).containsExactly(Status.FITS, Status.REFUSED);
            assertThat(left("5/h")).isEqualTo(left);
        }

        @Test
        void everyPolicyThatIsOverItsLimitStartsItsOwnBan() {
            reopen(ofMinutes(5), false);
            Keyspace second = store().open(options(ofMinutes(9), false, 0, OnStoreFailure.DENY));
            Limits limits = limits("1/s");
            Acquire[] call = {one(keys, Intent.TAKE, limits), one(second, Intent.TAKE, limits)};
            run(call);

            run(call);

            assertThat(List.of(keys, second))
                    .map(each -> peek(each, "key", limits, 1).retryAfter())
                    .containsExactly(ofMinutes(5), ofMinutes(9));
        }

        @Test
        void aBlockedKeyStopsItsCall() {
            assertThat(run(
                            one(keys, Intent.TAKE, limits("5/h")),
                            one(store().open(options()), Intent.TAKE, limits("0/s"))))
                    .map(Result::status)
                    .containsExactly(Status.FITS, Status.REFUSED);
            assertThat(left("5/h")).isEqualTo(5);
        }

        @Test
        void refusedCallsLeaveNoGapsInAQueue() {
            Limits spaced = limits("1/s leaky-bucket");
            Keyspace second = store().open(options());
            Acquire[] call = {request(keys, "key", Intent.TAKE, spaced, 1, DAY), one(second, Intent.TAKE, limits("3/h"))
            };

            assertThat(successes(8, 20, thread -> run(call).get(0).isGrant())).isEqualTo(3);

            assertThat(queue(keys, "key", spaced, DAY).decision().waitNanos())
                    .isEqualTo(ofSeconds(3).toNanos());
        }

        @Test
        void aRefusedCallHoldsNothing() {
            reopen(Duration.ZERO, true);
            Keyspace second = store().open(options());
            take(second, "key", limits("1/h"));

            run(one(keys, Intent.TAKE, limits("5/h")), one(second, Intent.TAKE, limits("1/h")));

            assertThat(left("5/h")).isEqualTo(5);
        }

        @ParameterizedTest
        @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
        void heldPermitsCountUntilTheyAreSettledHoweverLongThatTakes(Algorithm algorithm) {
            reopen(Duration.ZERO, true);
            String limits = "5/10s " + algorithm;
            Result released = take(keys, "key", limits(limits), 3);
            Result charged = take(keys, "key", limits(limits), 2);

            stopped.advanceRenewing(ofSeconds(100));

            assertThat(take(keys, "key", limits(limits)).status()).isEqualTo(Status.BUSY);
            refund(released);
            assertThat(left(limits)).isEqualTo(3);
            keep(charged);
            assertThat(left(limits)).isEqualTo(3);
            advance(ofSeconds(20));
            assertThat(left(limits)).isEqualTo(5);
        }

        @Test
        void overlappingRefundsNeverLetMoreThanTheLimitCount() {
            reopen(Duration.ZERO, true);
            Limits limits = limits("10/10s");
            Result early = take(keys, "key", limits, 5);
            Result later = take(keys, "key", limits, 5);
            advance(ofSeconds(5));
            refund(later);
            keep(take(keys, "key", limits, 5));
            assertThat(allows(keys, "key", limits)).isFalse();
            refund(early);

            int counted = 5;
            for (int i = 0; i < 20; i++) {
                Result next = take(keys, "key", limits);
                if (next.isGrant()) {
                    keep(next);
                    counted++;
                }
            }

            assertThat(counted).isEqualTo(10);
        }

        @Test
        void requestsThatStayOpenForOverAMinuteBanNobody() {
            reopen(ofHours(1), true);
            Limits limits = limits("5/15m sliding-window");
            List<Result> open =
                    Stream.generate(() -> take(keys, "key", limits)).limit(5).toList();

            stopped.advanceRenewing(ofSeconds(63));
            assertThat(take(keys, "key", limits).status()).isEqualTo(Status.BUSY);
            stopped.advanceRenewing(ofSeconds(12));
            open.forEach(Calls::refund);

            assertThat(take(keys, "key", limits).decision().remaining()).isEqualTo(4);
        }

        @Test
        void anOpenRequestHoldsOffNoBanThatTheFailuresAloneDeserve() {
            reopen(ofHours(1), true);
            Limits limits = limits("5/15m sliding-window");
            Result stream = take(keys, "key", limits);
            stopped.advanceRenewing(ofSeconds(63));
            for (int i = 0; i < 4; i++) {
                keep(take(keys, "key", limits));
            }
            assertThat(take(keys, "key", limits).status()).isEqualTo(Status.BUSY);

            assertThat(take(keys, "key", limits, 2).decision().retryAfter()).isEqualTo(ofHours(1));
            refund(stream);
            assertThat(take(keys, "key", limits).decision().retryAfter()).isEqualTo(ofHours(1));
        }

        @Test
        void aHoldTakesItsTurnInALeakyBucketAtOnceAndOnlyOnce() {
            reopen(Duration.ZERO, true);
            Limits limits = limits("1/s leaky-bucket, 3/h fixed-window");
            refund(take(keys, "key", limits));
            Result first = take(keys, "key", limits);
            assertThat(take(keys, "key", limits).status()).isEqualTo(Status.BUSY);
            advance(ofSeconds(1));

            keep(first);

            assertThat(peek(keys, "key", limits, 1).quotas())
                    .map(Decision.Quota::remaining)
                    .containsExactly(1L, 2L);
        }

        @Test
        void aHoldQueuesForChargedPermitsButNotForHeldOnes() {
            reopen(ofMinutes(5), true);
            Limits limits = limits("2/20s");
            long maxWait = ofSeconds(25).toNanos();
            keep(take(keys, "key", limits, 2));

            assertThat(Stream.generate(() -> queue(keys, "key", limits, maxWait)
                                    .decision()
                                    .waitNanos())
                            .limit(2)
                            .toList())
                    .containsExactly(ofSeconds(10).toNanos(), ofSeconds(20).toNanos());
            assertThat(queue(keys, "key", limits, maxWait).status()).isEqualTo(Status.BUSY);
        }

        @Test
        void aResetEndsHoldsAndTheirReleaseFreesNothingAfterIt() {
            reopen(Duration.ZERO, true);
            Result before = take(keys, "key", limits("1/h"));

            reset(keys, "key");

            assertThat(allows(keys, "key", limits("1/h"))).isTrue();
            refund(before);
            assertThat(allows(keys, "key", limits("1/h"))).isFalse();
        }

        /** Four permits are granted under ten a minute, and settled at another cost. */
        @ParameterizedTest
        @CsvSource({
            "token-bucket, 1, 9, PT6S", "token-bucket, 7, 3, PT42S", "token-bucket, 25, 0, PT150S",
            "fixed-window, 1, 9, PT60S", "fixed-window, 7, 3, PT60S", "fixed-window, 25, 0, PT60S",
            "sliding-window, 1, 9, PT60S", "sliding-window, 7, 3, PT60S", "sliding-window, 25, 0, PT60S",
            "sliding-counter, 1, 9, PT120S", "sliding-counter, 7, 3, PT120S", "sliding-counter, 25, 0, PT120S",
            "leaky-bucket, 1, 0, PT6S", "leaky-bucket, 7, 0, PT42S", "leaky-bucket, 25, 0, PT150S"
        })
        void aSettlementRefundsWhatWasNotNeededAndChargesTheRestAsDebt(
                String algorithm, long cost, long left, Duration untilWhole) {
            Limits limits = limits("10/min " + algorithm);
            for (boolean held : List.of(false, true)) {
                reopen(Duration.ZERO, held);

                settle(take(keys, "key", limits, 4), cost);

                assertThat(remaining(keys, "key", limits)).isEqualTo(left);
                assertThat(peek(keys, "key", limits, 10).retryAfter()).isEqualTo(untilWhole);
                advance(untilWhole);
                assertThat(take(keys, "key", limits, 10).isGrant()).isTrue();
                openAtMidnight();
            }
        }

        @Test
        void aBucketsDebtEndsAtACentury() {
            Limits limits = limits("1/day");

            settle(take(keys, "key", limits), 1_000_000_000_000L);

            assertThat(take(keys, "key", limits).decision().retryAfter()).hasDays(36_500);
        }
    }
}
