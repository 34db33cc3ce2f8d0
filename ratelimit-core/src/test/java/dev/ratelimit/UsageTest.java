package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.EnumSource.Mode;

class UsageTest {

    private final Client client = new Client();

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = Mode.EXCLUDE)
    void permitsUsedStayUsedUnderAChangedLimit(Algorithm algorithm) {
        String small = "100/hour " + algorithm;
        String large = "1000/hour " + algorithm;
        client.take(small, 100);

        assertThat(client.remaining(large)).isEqualTo(900);
        assertThat(client.take(large, 1).remaining()).isEqualTo(899);
        assertThat(client.take(small, 1).allowed()).isFalse();
        assertThat(client.take(large, 899).allowed()).isTrue();
        assertThat(client.take(small, 1).allowed()).isFalse();
        assertThat(client.take(large, 1).allowed()).isFalse();
    }

    @ParameterizedTest
    @EnumSource
    void aRetryUnderASmallerLimitSucceedsOnTimeAndNoSooner(Algorithm algorithm) {
        for (Duration maxWait : new Duration[] {Duration.ZERO, Duration.ofSeconds(25)}) {
            Client moved = new Client();
            String small = "7/min " + algorithm;
            moved.take("600/min " + algorithm, 600);

            Duration wait = moved.queue(small, 2, maxWait).retryAfter().minus(maxWait);

            assertThat(wait).isPositive().isLessThan(Duration.ofMinutes(2));
            moved.time.advance(wait.minusNanos(1));
            assertThat(moved.queue(small, 2, maxWait).allowed()).isFalse();
            moved.time.advance(Duration.ofNanos(1));
            assertThat(moved.queue(small, 2, maxWait).allowed()).isTrue();
        }
    }

    @Test
    void aBucketRefillsAtTheRateOfTheLimitThatLastChargedIt() {
        client.take("10/10s", 10);
        assertThat(client.remaining("100/10s")).isEqualTo(90);
        client.advanceMillis(1000);
        assertThat(client.take("100/10s", 1).remaining()).isEqualTo(90);
        client.advanceMillis(500);
        assertThat(client.take("10/10s", 1).remaining()).isEqualTo(4);
        client.advanceMillis(1000);
        assertThat(client.remaining("10/10s")).isEqualTo(5);
    }

    @Test
    void aSmallerBurstAtTheSameRateAppliesAtOnce() {
        client.take("10/s burst 50", 20);

        assertThat(client.take("10/s burst 5", 1).retryAfter()).hasMillis(1600);
        assertThat(client.usage.isHalfSpent(client.now())).isTrue();
    }

    @Test
    void aSlowerLeakyBucketQueuesBehindTheFasterOnesCalls() {
        client.take("10/s leaky-bucket", 2);

        Decision queued = client.queue("2/s leaky-bucket", 1, Duration.ofSeconds(1));

        assertThat(queued.allowed()).isTrue();
        assertThat(queued.waitNanos()).isEqualTo(1_000_000_000);
    }

    @ParameterizedTest
    @EnumSource
    void movingBackAndForthNeverBeatsTheLargerLimit(Algorithm algorithm) {
        Limits[] tiers = {Client.limits("3/s " + algorithm), Client.limits("70/s " + algorithm)};
        Random random = new Random(algorithm.name().hashCode());
        long start = client.now();
        long lastGrant = start;
        int granted = 0;
        for (int step = 0; step < 3000; step++) {
            client.advanceMillis(random.nextInt(2));
            int tier = random.nextInt(10) == 0 ? 0 : 1;
            Decision decision =
                    client.usage.take(tiers[tier], 1, tier == 0 ? 1_000_000_000 : 0, client.now(), client.time);
            if (decision.allowed()) {
                granted++;
                lastGrant = Math.max(lastGrant, decision.epochNanos());
            }
        }
        assertThat(granted).isBetween(20, (int) (70 + 70 * (lastGrant - start) / 1_000_000_000));
    }

    @Test
    void anotherPeriodOrAlgorithmCountsApartAndUnlimitedCountsNothing() {
        client.take("5/min", 5);
        client.take("unlimited", 3);

        assertThat(client.take("5/hour", 1).remaining()).isEqualTo(4);
        assertThat(client.take("5/min fixed-window", 2).remaining()).isEqualTo(3);
        assertThat(client.take("6/min", 1).remaining()).isZero();
        assertThat(client.remaining("5/hour")).isEqualTo(4);
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = Mode.EXCLUDE)
    void permitsGoBackAcrossAChangedLimit(Algorithm algorithm) {
        Decision granted = client.take("10/hour " + algorithm, 4);
        client.take("20/hour " + algorithm, 1);

        client.giveBack("10/hour " + algorithm, 4, granted);

        assertThat(client.remaining("20/hour " + algorithm)).isEqualTo(19);
    }

    @ParameterizedTest
    @EnumSource
    void aLateRefundNeverFreesAnotherCallsPermit(Algorithm algorithm) {
        String limit = "1/s " + algorithm;
        Decision old = client.take(limit, 1);
        client.advanceMillis(2000);
        client.take(limit, 1);

        client.giveBack(limit, 1, old);

        assertThat(client.remaining(limit)).isZero();
    }

    @ParameterizedTest
    @EnumSource
    void aRepeatedRefundNeverOpensMoreThanTheLimit(Algorithm algorithm) {
        String limit = "1/s " + algorithm;
        Decision granted = client.take(limit, 1);
        client.giveBack(limit, 1, granted);
        client.giveBack(limit, 1, granted);

        assertThat(client.usage.freshAt()).isLessThanOrEqualTo(client.now());
        assertThat(client.take(limit, 1).allowed()).isTrue();
        assertThat(client.take(limit, 1).allowed()).isFalse();
    }

    @Test
    void aWindowWithAPermitForEachNanosecondTakesRefundsWhenFull() {
        String limit = "1000000/ms fixed-window";

        client.giveBack(limit, 1_000_000, client.take(limit, 1_000_000));

        assertThat(client.remaining(limit)).isEqualTo(1_000_000);
    }

    @Test
    void aRefundRemovesTheLogEntryOfItsOwnCost() {
        String limit = "9/s sliding-window";
        client.take(limit, 1);
        Decision granted = client.take(limit, 3);
        client.advanceMillis(500);
        client.take(limit, 2);

        client.giveBack(limit, 3, granted);
        client.giveBack(limit, 3, granted);

        assertThat(client.remaining(limit)).isEqualTo(6);
        client.advanceMillis(500);
        assertThat(client.remaining(limit)).isEqualTo(7);
    }

    @Test
    void aRefundOnAnOldClockReadingLeavesNewerLogEntriesAlone() {
        String limit = "1/s sliding-window";
        Decision old = client.take(limit, 1);
        client.advanceMillis(1000);
        client.take(limit, 1);

        client.usage.refund(Client.limits(limit), 1, 1, old, client.now() - 1);

        assertThat(client.remaining(limit)).isZero();
    }

    @ParameterizedTest
    @EnumSource
    void itCanBeForgottenOnceEveryLimitHasRecovered(Algorithm algorithm) {
        assertThat(client.usage.freshAt()).isLessThan(client.now());

        client.take("4/s, 4/min " + algorithm + ", 4/2s", 4);

        assertThat(Duration.ofNanos(client.usage.freshAt() - client.now()))
                .hasMinutes(algorithm == Algorithm.SLIDING_COUNTER ? 2 : 1);
        assertThat(client.usage.isHalfSpent(client.usage.freshAt())).isFalse();
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = Mode.EXCLUDE)
    void itIsHalfSpentFromHalfOfAnyCurrentLimit(Algorithm algorithm) {
        client.take("100/s, 4/min " + algorithm, 3);
        client.take("100/s, 10/min " + algorithm, 1);
        assertThat(client.remaining("4/min " + algorithm)).isZero();
        assertThat(client.usage.isHalfSpent(client.now())).isFalse();

        client.take("100/s, 10/min " + algorithm, 1);
        assertThat(client.usage.isHalfSpent(client.now())).isTrue();
    }

    @Test
    void onlyASlidingWindowGrowsWithUse() {
        client.take("500/s, 500/s fixed-window", 1);
        int fixedSize = client.usage.bytes();
        for (int call = 0; call < 256; call++) {
            client.take("500/s, 500/s fixed-window, 500/s sliding-window", 1);
        }

        assertThat(fixedSize).isBetween(64, 128);
        assertThat(client.usage.bytes() - fixedSize - 256 * 2 * Long.BYTES).isBetween(48, 80);
    }
}
