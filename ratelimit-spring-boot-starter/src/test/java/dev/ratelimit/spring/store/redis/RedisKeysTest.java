package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.Calls.keep;
import static dev.ratelimit.spring.store.Calls.refund;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.request;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.redis.RedisInstances.scriptCalls;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.shared.Instance;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.support.RedisServer;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What two instances leave in a Redis that runs on its real clock, and how they treat its connection. */
class RedisKeysTest {

    private static final RedisInstances instances = new RedisInstances();

    private static RedisServer redis;
    private static Instance punctual;
    private static Instance second;

    private final StoreOptions options = options();
    private final Keyspace one = punctual.open(options);
    private final Keyspace other = second.open(options);

    @BeforeAll
    static void start() {
        redis = instances.own(RedisServer.start());
        punctual = instances.on(redis);
        second = instances.on(redis);
    }

    @AfterAll
    static void stop() throws Exception {
        instances.close();
    }

    private String name(String key) {
        return RedisFixture.NAMES.policy(options.policy()) + Fingerprint.of(key);
    }

    @Test
    void aBucketThatRefillsInUnderASecondStillStoresItsStateAndThenExpires() {
        Limits limits = limits("3/s burst 1");
        var first = take(one, "key", limits).decision();
        var next = take(other, "key", limits).decision();

        assertThat(next.allowed()).isEqualTo(next.epochNanos() - first.epochNanos() > 333_333_333);
        eventually().until(() -> redis.cli("exists", name("key")).equals("0"));
    }

    @ParameterizedTest
    @EnumSource
    void aKeyLivesAsLongAsItsUsageAndNoLonger(Algorithm algorithm) {
        var grant = take(one, "key", limits("5/300d " + algorithm));
        long freshAt =
                grant.decision().epochNanos() + grant.decision().resetAfter().toNanos();

        assertThat(Long.parseLong(redis.cli("expiretime", name("key"))))
                .isEqualTo(-Math.floorDiv(-freshAt, 1_000_000_000));
        refund(grant);
        remaining(one, "key", limits("5/300d " + algorithm));
        assertThat(redis.cli("exists", name("key"))).isEqualTo("0");
    }

    @Test
    void everyKeyHasAnExpiry() {
        Keyspace banning = punctual.open(options(Duration.ofHours(1), true, 0, OnStoreFailure.DENY));
        keep(take(banning, "banned", limits("1/min")));
        take(banning, "banned", limits("1/min"));
        take(banning, "in flight", limits("1/min sliding-window"));
        punctual.shared.setOverride("notice", "value");

        List<String> keys = redis.cli("keys", "*").lines().toList();
        assertThat(keys).hasSizeGreaterThanOrEqualTo(3).allMatch(key -> key.contains(":v1:"));
        assertThat(keys).map(key -> redis.cli("pttl", key)).doesNotContain("-1");
        punctual.shared.setOverride("notice", null);
    }

    @Test
    void nothingFailsOrCountsTwiceAfterScriptFlush() {
        Limits limits = limits("10/day");
        take(one, "key", limits);

        assertThat(redis.cli("script", "flush")).isEqualTo("OK");

        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(8);
        assertThat(punctual.shared.overrides()).isEmpty();
    }

    @Test
    void aConnectionThatRedisClosedWhileIdleIsNoOutage() {
        Limits limits = limits("10/day");
        take(one, "key", limits);

        redis.cli("client", "kill", "type", "normal");
        Instances.letDisconnectArrive();

        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(8);
        assertThat(punctual.status.failures()).isZero();
    }

    @Test
    void decisionsThatArriveWhileEnoughCallsAreUnderWayLeaveTogether() {
        Limits limits = limits("1000/day");
        take(one, "key", limits);
        long before = scriptCalls(redis);

        redis.freeze();
        var answers = IntStream.range(0, 1000)
                .mapToObj(i -> Call.of(request(one, i % 2 == 0 ? "key" : "key" + i, Intent.TAKE, limits, 1, 0))
                        .execute())
                .toList();
        redis.thaw();

        assertThat(answers).allMatch(answer -> answer.join().get(0).isGrant());
        // Up to 64 leave alone, and the rest in batches of 128.
        assertThat(scriptCalls(redis) - before).isLessThanOrEqualTo(64 + 8);
        assertThat(remaining(other, "key", limits)).isEqualTo(1000 - 501);
    }

    @Test
    void noticesAreKeptByReading() {
        punctual.shared.setOverride("api/premium", "20/min");
        redis.cli("expire", "app:v1:notices", "100");

        second.shared.overrides();

        assertThat(Long.parseLong(redis.cli("ttl", "app:v1:notices"))).isGreaterThan(86_400);
        second.shared.setOverride("api/premium", null);
    }

    @Test
    void aSlidingWindowKeepsNoPagesThatHaveLapsed() throws Exception {
        try (StoppedRedis stopped = new StoppedRedis()) {
            Keyspace keys = stopped.store.open(options);
            String name = name("key");
            take(keys, "key", limits("1/day"));
            for (int i = 0; i < 500; i++) {
                take(keys, "key", limits("100/s sliding-window"));
                stopped.advance(Duration.ofMillis(20));
            }
            assertThat(Integer.parseInt(stopped.server.cli("hlen", name))).isBetween(3, 4);

            stopped.advance(Duration.ofSeconds(1));
            take(keys, "key", limits("1/h"));
            assertThat(stopped.server.cli("hkeys", name)).isEqualTo("state");
        }
    }
}
