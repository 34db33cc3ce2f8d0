package dev.ratelimit.spring.redis;

import static dev.ratelimit.spring.redis.Instances.allows;
import static dev.ratelimit.spring.redis.Instances.limits;
import static dev.ratelimit.spring.redis.Instances.successes;
import static dev.ratelimit.spring.redis.Instances.take;
import static dev.ratelimit.spring.redis.Instances.terms;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Intent;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Terms;
import dev.ratelimit.spring.store.Verdict;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a key has left on one instance when Redis goes away. */
class HandoverTest {

    private final StoppedRedis redis = new StoppedRedis();
    private final Terms terms = terms(Duration.ZERO, false, 0, OnStoreFailure.LOCAL);
    private final Budgets budgets = redis.store.open(terms);

    @AfterEach
    void stop() throws Exception {
        redis.close();
    }

    private long grantedOfMany(String key, Limits limits) {
        return successes(8, 5, thread -> allows(budgets, key, limits));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            10/10s                       | 10 | PT0S    | 0
            10/10s                       | 10 | PT3S    | 3
            10/10s                       | 10 | PT10S   | 10
            10/10s                       | 4  | PT0S    | 10
            10/10s fixed-window          | 8  | PT9S    | 2
            10/10s sliding-window        | 7  | PT1S    | 3
            10/10s sliding-counter       | 7  | PT1S    | 3
            10/s, 12/day fixed-window    | 9  | PT1S    | 3
            """)
    void aKeyThatIsHalfSpentGoesOnFromWhatItHadLeft(String limit, long used, Duration pause, long left) {
        budgets.decide("key", limits(limit), used, 0, Intent.TAKE);
        redis.advance(pause);

        redis.server.kill();

        assertThat(grantedOfMany("key", limits(limit))).isEqualTo(left);
    }

    @Test
    void aClientThatWaitsOutARefusalGetsItsCostAndNoMore() {
        Limits limits = limits("10/10s");
        budgets.decide("key", limits, 10, 0, Intent.TAKE);
        redis.advance(Duration.ofMillis(600));
        redis.advance(
                budgets.decide("key", limits, 2, 0, Intent.TAKE).decision().retryAfter());

        redis.server.kill();

        assertThat(grantedOfMany("key", limits)).isEqualTo(2);
    }

    @Test
    void permitsThatCameBackAreNotCarriedOver() {
        Limits limits = limits("1/day");
        Verdict refunded = take(budgets, "refunded", limits);
        refunded.giveBack();
        take(budgets, "reset", limits);
        budgets.reset("reset");

        redis.server.kill();

        assertThat(grantedOfMany("refunded", limits)).isOne();
        assertThat(grantedOfMany("reset", limits)).isOne();
    }
}
