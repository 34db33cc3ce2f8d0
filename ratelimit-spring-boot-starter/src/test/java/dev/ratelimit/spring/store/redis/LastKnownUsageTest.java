package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.refund;
import static dev.ratelimit.spring.store.Calls.reset;
import static dev.ratelimit.spring.store.Calls.settle;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.StoreOptions;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a key has left on one instance when Redis goes away. */
class LastKnownUsageTest {

    private final StoppedRedis redis = new StoppedRedis();
    private final StoreOptions options = options(Duration.ZERO, false, 0, OnStoreFailure.LOCAL);
    private final Keyspace keys = redis.store.open(options);

    @AfterEach
    void stop() throws Exception {
        redis.close();
    }

    private long grantedOfMany(String key, Limits limits) {
        return successes(8, 5, thread -> allows(keys, key, limits));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            10/10s                       | 10 | PT0S    | 0
            10/10s                       | 10 | PT3S    | 3
            10/10s                       | 10 | PT10S   | 10
            10/10s                       | 4  | PT0S    | 6
            10/10s fixed-window          | 8  | PT9S    | 2
            10/10s sliding-window        | 7  | PT1S    | 3
            10/10s sliding-counter       | 7  | PT1S    | 3
            10/s, 12/day fixed-window    | 9  | PT1S    | 3
            """)
    void aKeyGoesOnFromWhatItHadLeft(String limit, long used, Duration pause, long left) {
        take(keys, "key", limits(limit), used);
        redis.advance(pause);

        redis.server.kill();

        assertThat(grantedOfMany("key", limits(limit))).isEqualTo(left);
    }

    @Test
    void aClientThatWaitsOutARefusalGetsItsCostAndNoMore() {
        Limits limits = limits("10/10s");
        take(keys, "key", limits, 10);
        redis.advance(Duration.ofMillis(600));
        redis.advance(take(keys, "key", limits, 2).decision().retryAfter());

        redis.server.kill();

        assertThat(grantedOfMany("key", limits)).isEqualTo(2);
    }

    @Test
    void permitsThatCameBackAreNotCarriedOver() {
        Limits limits = limits("1/day");
        Result refunded = take(keys, "refunded", limits);
        refund(refunded);
        take(keys, "reset", limits);
        reset(keys, "reset");

        redis.server.kill();

        assertThat(grantedOfMany("refunded", limits)).isOne();
        assertThat(grantedOfMany("reset", limits)).isOne();
    }

    @ParameterizedTest
    @CsvSource({"4, 0, 1", "4, 1, 1", "5, 0, 0"})
    void failuresBeforeAnOutageStillCountInIt(int failures, int correct, long left) {
        Keyspace logins = redis.store.open(options(Duration.ZERO, true, 0, OnStoreFailure.LOCAL));
        Limits limits = limits("5/15m sliding-window");
        for (int i = 0; i < failures + correct; i++) {
            settle(take(logins, "key", limits), i < failures ? 1 : 0);
        }

        redis.server.kill();

        assertThat(successes(1, 9, thread -> allows(logins, "key", limits))).isEqualTo(left);
    }
}
