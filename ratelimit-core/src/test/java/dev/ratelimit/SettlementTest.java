package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision.Quota;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Permits that are held, charged after the fact, or partly refunded. */
class SettlementTest {

    private static final long SECOND = 1_000_000_000;

    private final Client client = new Client();
    private final Usage usage = client.usage;

    private Decision hold(Limits limits, long cost, long held, long maxWait) {
        return usage.take(limits, cost, held, true, maxWait, client.now(), client.time);
    }

    /** The model knows nothing of holds: one fits if it and all others could be taken, and is taken when it is charged. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "10/10s",
                "7/s burst 3",
                "7/s fixed-window",
                "7/s sliding-window",
                "7/s sliding-counter",
                "5/s, 20/10s fixed-window, 12/3s sliding-window"
            })
    void holdsAndChargesAgreeWithTheDefinitionOfEachAlgorithm(String text) {
        Limits limits = Client.limits(text);
        List<Model> models = limits.list().stream().map(Model::of).toList();
        Random random = new Random(text.hashCode());
        List<Long> holds = new ArrayList<>();
        int granted = 0;
        for (int step = 0; step < 2000; step++) {
            client.time.advance(Duration.ofMillis(random.nextLong(3) * random.nextLong(300)));
            long now = client.now();
            if (!holds.isEmpty() && random.nextInt(3) == 0) {
                long permits = holds.remove(random.nextInt(holds.size())) * random.nextInt(2);
                assertThat(models).allMatch(model -> permits == 0 || model.fits(permits, now));
                usage.charge(limits, permits, true, now);
                models.forEach(model -> model.take(permits, now));
            }
            long held = holds.stream().mapToLong(Long::longValue).sum();
            long cost = 1 + random.nextLong(2);
            boolean holding = random.nextInt(4) > 0;
            Decision look = usage.look(limits, cost, held, now);
            Decision decision = usage.take(limits, cost, held, holding, 0, now, client.time);

            assertThat(decision.waitNanos()).isEqualTo(look.waitNanos());
            assertThat(decision.retryable()).isEqualTo(limits.canFit(held + cost));
            if (decision.retryable()) {
                long at = now + decision.waitNanos();
                assertThat(models).allMatch(model -> model.fits(held + cost, at));
                assertThat(decision.allowed() || !models.stream().allMatch(model -> model.fits(held + cost, at - 1)))
                        .isTrue();
            }
            if (decision.allowed()) {
                granted++;
                assertThat(decision.remaining()).isEqualTo(look.remaining() - cost);
                if (holding) {
                    holds.add(cost);
                } else {
                    models.forEach(model -> model.take(cost, now));
                }
            }
        }
        assertThat(granted).isBetween(100, 1900);
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void heldPermitsAreReportedAsIfTheyHadBeenTaken(Algorithm algorithm) {
        Limits limits = Client.limits("4/min " + algorithm);
        Usage taking = new Usage();
        client.time.advance(Duration.ofSeconds(7));

        for (long held = 0; held < 4; held++) {
            Quota taken = taking.take(limits, 1, 0, client.now(), client.time).tightest();
            Quota reported = hold(limits, 1, held, 0).tightest();

            assertThat(reported.remaining()).isEqualTo(taken.remaining());
            assertThat(reported.resetNanos()).isEqualTo(taken.resetNanos());
            assertThat(reported.nextNanos()).isBetween(taken.nextNanos(), taken.resetNanos());
        }
        assertThat(usage.look(limits, 4, 0, client.now()).allowed()).isTrue();
    }

    @Test
    void aHeldPermitPutsOffTheNextOneAndTheReset() {
        Limits limits = Client.limits("4/4s");
        usage.tryTake(limits, 3, client.now(), client.time);

        assertThat(hold(limits, 1, 0, 0).tightest())
                .isEqualTo(new Quota(limits.list().get(0), 0, SECOND, 4 * SECOND));
        assertThat(hold(limits, 1, 1, 5 * SECOND).waitNanos()).isEqualTo(SECOND);
    }

    @Test
    void aHoldTakesItsTurnInALeakyBucketOnceTheOtherLimitsHaveRoom() {
        Limits limits = Client.limits("10/s leaky-bucket, 2/2s");
        usage.tryTake(Limits.of(limits.list().get(1)), 1, client.now(), client.time);
        Decision first = hold(limits, 1, 0, 0);
        Decision second = hold(limits, 1, 1, 5 * SECOND);

        assertThat(second.waitNanos()).isEqualTo(SECOND);
        assertThat(usage.waitFor(limits, 1, client.now())).isEqualTo(SECOND + SECOND / 10);
        assertThat(usage.waitAfterRelease(limits, 1, client.now())).isZero();

        usage.refundTurns(limits, 1, 1, second, client.now());
        usage.charge(limits, 1, true, client.now());

        assertThat(first.allowed()).isTrue();
        assertThat(usage.look(limits, 0, 0, client.now()).quotas())
                .map(Quota::resetNanos)
                .containsExactly(SECOND, 2 * SECOND);
    }

    @Test
    void releasingHoldsDoesNotShortenTheWaitForWhatWasCharged() {
        Limits limits = Client.limits("1/h leaky-bucket, 1/min");
        usage.tryTake(limits, 1, client.now(), client.time);

        assertThat(usage.waitAfterRelease(limits, 1, client.now())).isEqualTo(60 * SECOND);
    }

    @Test
    void heldPermitsAreReportedAtTheRateThatWouldBeChargedForThem() {
        Limits slow = Client.limits("1/10s");
        Limits fast = Client.limits("10/10s");
        usage.tryTake(slow, 1, client.now(), client.time);
        client.time.advance(Duration.ofSeconds(10));

        assertThat(hold(fast, 1, 0, 0).resetAfter()).hasSeconds(1);
    }

    @Test
    void holdsUnderALeakyBucketAloneAreOnlySpacedOut() {
        Limits limits = Client.limits("2/s leaky-bucket");

        for (int held = 0; held < 5; held++) {
            assertThat(hold(limits, 1, held, 0).allowed()).isTrue();
            assertThat(hold(limits, 1, held + 1, 0).waitNanos()).isEqualTo(SECOND / 2);
            client.time.advance(Duration.ofMillis(500));
        }
    }

    @ParameterizedTest
    @CsvSource({
        "token-bucket, 96",
        "leaky-bucket, 150",
        "fixed-window, 60",
        "sliding-window, 60",
        "sliding-counter, 98.4"
    })
    void aBucketRepaysDebtByRefillingAndAWindowByMovingOn(String algorithm, double seconds) {
        Limits limits = Client.limits("10/min " + algorithm);
        client.time.advance(Duration.ofNanos(60 * SECOND - client.now() % (60 * SECOND)));

        usage.charge(limits, 20, false, client.now());
        usage.charge(limits, 5, false, client.now());
        usage.charge(limits, -5, false, client.now());

        assertThat(usage.waitFor(limits, 1, client.now())).isEqualTo(Math.round(seconds * 1000) * 1_000_000);
    }

    @Test
    void aDebtLargerThanAWindowIsLongDoesNotSpillIntoTheNext() {
        Limits limits = Client.limits("5/ms fixed-window");

        usage.charge(limits, 1_000_000_000_000L, false, client.now());
        usage.charge(limits, 3, false, client.now());

        assertThat(usage.look(limits, 1, 0, client.now()).allowed()).isFalse();
        client.time.advance(Duration.ofMillis(1));
        assertThat(usage.look(limits, 1, 0, client.now()).remaining()).isEqualTo(5);
    }

    @Test
    void aBucketsDebtEndsAtACentury() {
        Limits limits = Client.limits("1/year");

        for (int i = 0; i < 10; i++) {
            usage.charge(limits, 1_000_000_000_000L, false, client.now());
        }

        assertThat(usage.waitFor(limits, 1, client.now())).isEqualTo(Ticks.CENTURY);
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void partOfATakeCanBeRefunded(Algorithm algorithm) {
        Limits limits = Client.limits("10/min " + algorithm);
        Decision costly = usage.take(limits, 6, 0, client.now(), client.time);
        usage.tryTake(limits, 3, client.now(), client.time);

        usage.refund(limits, 4, 6, costly, client.now());

        assertThat(usage.look(limits, 0, 0, client.now()).remaining()).isEqualTo(5);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "1/s",
                "1/h sliding-window",
                "2/h sliding-window",
                "3/h sliding-window",
                "64/h sliding-window",
                "65/h sliding-window, 100/h fixed-window"
            })
    void theMostThatAClientTakesIsWhatItTakesOnceItsLimitIsUsedUp(String text) {
        Limits limits = Client.limits(text);
        while (usage.tryTake(limits, 1, client.now(), client.time) == 0) {
            assertThat((long) usage.bytes()).isLessThanOrEqualTo(limits.mostBytes());
        }

        assertThat((long) usage.bytes()).isEqualTo(limits.mostBytes());
    }

    @Test
    void onlyADecisionThatSaysSoIsOwedToAnOutage() {
        Decision outage = new Decision(false, 0, SECOND, List.of(), true);

        assertThat(outage.refusedFor(2 * SECOND).storeUnavailable()).isTrue();
        assertThat(Decision.UNLIMITED.refusedFor(SECOND).storeUnavailable()).isFalse();
    }
}
