package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.github.bucket4j.Bucket;
import io.github.bucket4j.ConsumptionProbe;
import io.github.bucket4j.TimeMeter;
import io.github.bucket4j.local.LocalBucketBuilder;
import java.time.Duration;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class Bucket4jAgreementTest {

    /** Pauses are whole steps, so that no call lands inside the 2 ns in which the two libraries round differently. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            1/s                  | 1         | 100000000
            3/s                  | 2         | 50000000
            7/13ms burst 20      | 6         | 1000000
            10/s, 100/min        | 4         | 50000000
            100/hour burst 7     | 7         | 9000000000
            700000000/s burst 99 | 40        | 10
            700000000/s          | 200000000 | 10000000
            1000000000000/30d burst 999 | 300 | 40000
            """)
    void theTokenBucketGivesTheSameAnswers(String text, long maxCost, long stepNanos) {
        ManualTimeSource time = new ManualTimeSource(Client.START);
        Limit[] limits = Client.limits(text).list().toArray(Limit[]::new);
        RateLimiter ours = RateLimiter.of(time, limits);
        Bucket theirs = bucket4j(time, limits);
        Random random = new Random(text.hashCode());
        int allowed = 0;
        for (int step = 0; step < 2000; step++) {
            time.advance(Duration.ofNanos(stepNanos * random.nextInt(random.nextInt(50) == 0 ? 200 : 4)));
            long cost = 1 + random.nextLong(maxCost);

            Decision decision = ours.decide(cost);
            ConsumptionProbe probe = theirs.tryConsumeAndReturnRemaining(cost);

            assertThat(decision.allowed()).isEqualTo(probe.isConsumed());
            assertThat(decision.remaining()).isEqualTo(probe.getRemainingTokens());
            assertThat(decision.retryAfter().toNanos()).isCloseTo(probe.getNanosToWaitForRefill(), within(2L));
            allowed += decision.allowed() ? 1 : 0;
        }
        assertThat(allowed).isBetween(100, 1900);
    }

    private static Bucket bucket4j(TimeSource time, Limit[] limits) {
        LocalBucketBuilder builder = Bucket.builder().withCustomTimePrecision(new TimeMeter() {
            @Override
            public long currentTimeNanos() {
                return time.epochNanos();
            }

            @Override
            public boolean isWallClockBased() {
                return true;
            }
        });
        for (Limit limit : limits) {
            builder.addLimit(band -> band.capacity(limit.burst()).refillGreedy(limit.permits(), limit.period()));
        }
        return builder.build();
    }
}
