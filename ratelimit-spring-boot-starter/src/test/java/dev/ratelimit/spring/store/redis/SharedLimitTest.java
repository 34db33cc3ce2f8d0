package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.redis.Calls.allows;
import static dev.ratelimit.spring.store.redis.Calls.keep;
import static dev.ratelimit.spring.store.redis.Calls.queue;
import static dev.ratelimit.spring.store.redis.Calls.refund;
import static dev.ratelimit.spring.store.redis.Calls.remaining;
import static dev.ratelimit.spring.store.redis.Calls.request;
import static dev.ratelimit.spring.store.redis.Calls.take;
import static dev.ratelimit.spring.store.redis.Instances.AMPLE;
import static dev.ratelimit.spring.store.redis.Instances.eventually;
import static dev.ratelimit.spring.store.redis.Instances.factory;
import static dev.ratelimit.spring.store.redis.Instances.limits;
import static dev.ratelimit.spring.store.redis.Instances.options;
import static dev.ratelimit.spring.store.redis.Instances.scriptCalls;
import static dev.ratelimit.spring.store.redis.Instances.successes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.support.RedisServer;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Two instances on one Redis, which runs on its real clock. One instance's clock is ten minutes fast. */
class SharedLimitTest {

    private static final Instances instances = new Instances();

    private static RedisServer redis;
    private static Instance punctual;
    private static Instance fast;

    private final StoreOptions options = options();
    private final Keyspace one = punctual.open(options);
    private final Keyspace other = fast.open(options);

    @BeforeAll
    static void start() {
        redis = instances.own(RedisServer.start());
        punctual = instances.on(redis);
        fast = instance("app", Duration.ofMinutes(10));
    }

    private static Instance instance(String prefix, Duration clockError) {
        TimeSource clock = () -> TimeSource.system().epochNanos() + clockError.toNanos();
        return instances.on(factory(redis), prefix, AMPLE, clock, RedisBackend.source());
    }

    @AfterAll
    static void stop() throws Exception {
        instances.close();
    }

    private String name(String key) {
        return punctual.names.policy(options.policy()) + Fingerprint.of(key);
    }

    @ParameterizedTest
    @EnumSource
    void sixtyFourThreadsOnTwoInstancesGetExactlyTheLimit(Algorithm algorithm) {
        Limits limits = limits("200/300d " + algorithm);
        long maxWait =
                algorithm == Algorithm.LEAKY_BUCKET ? Duration.ofDays(299).toNanos() : 0;

        long granted = successes(
                64,
                10,
                thread -> queue(thread % 2 == 0 ? one : other, "key", limits, maxWait)
                        .decision()
                        .allowed());

        assertThat(granted).isEqualTo(200);
    }

    @Test
    void anInstanceWhoseClockIsInAnotherYearCountsInRedissMonth() {
        Limits limits = limits("2/month");
        var decision = take(instance("app", Duration.ofDays(-400)).open(options), "key", limits)
                .decision();

        LocalDate today = LocalDate.ofInstant(Instant.ofEpochSecond(0, decision.epochNanos()), ZoneOffset.UTC);
        assertThat(today).isAfter(LocalDate.now(ZoneOffset.UTC).minusDays(2));
        assertThat(Instant.ofEpochSecond(0, decision.epochNanos()).plus(decision.resetAfter()))
                .isEqualTo(today.withDayOfMonth(1)
                        .plusMonths(1)
                        .atStartOfDay(ZoneOffset.UTC)
                        .toInstant());
        assertThat(remaining(one, "key", limits)).isOne();
    }

    @Test
    void instancesWithOldAndNewLimitsDoNotResetEachOther() {
        Limits old = limits("100/day");
        take(one, "key", old, 10);

        assertThat(allows(other, "key", limits("5/day"))).isFalse();
        assertThat(remaining(other, "key", limits("200/day"))).isEqualTo(190);
        for (int i = 0; i < 5; i++) {
            take(other, "key", limits("200/day"));
            take(other, "key", limits("100/day sliding-window"));
            take(one, "key", old);
        }
        assertThat(remaining(one, "key", old)).isEqualTo(80);
        assertThat(remaining(other, "key", limits("100/day sliding-window"))).isEqualTo(95);
    }

    @Test
    void aBucketThatRefillsInUnderASecondStillStoresItsStateAndThenExpires() {
        Limits limits = limits("3/s burst 1");
        var first = take(one, "key", limits).decision();
        var second = take(other, "key", limits).decision();

        assertThat(second.allowed()).isEqualTo(second.epochNanos() - first.epochNanos() > 333_333_333);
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
        punctual.shared.post("notice", "value");

        List<String> keys = redis.cli("keys", "*").lines().toList();
        assertThat(keys).hasSizeGreaterThanOrEqualTo(3).allMatch(key -> key.contains(":v1:"));
        assertThat(keys).map(key -> redis.cli("pttl", key)).doesNotContain("-1");
        punctual.shared.post("notice", null);
    }

    @Test
    void nothingFailsOrCountsTwiceAfterScriptFlush() {
        Limits limits = limits("10/day");
        take(one, "key", limits);

        assertThat(redis.cli("script", "flush")).isEqualTo("OK");

        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(8);
        assertThat(punctual.shared.read()).isEmpty();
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
    void aVeryFastLeakyBucketPassesAWholeBatch() {
        Limits limits = limits("1000000000/s leaky-bucket");

        assertThat(successes(32, 20, thread -> allows(one, "key", limits))).isEqualTo(640);
    }

    @Test
    void aLeaseFromALeakyBucketTakesNoTurnFromItsOwnBatch() {
        Keyspace leasing = punctual.open(options(Duration.ZERO, false, 1000, OnStoreFailure.DENY));
        Limits limits = limits("1000000000/s leaky-bucket");

        assertThat(successes(32, 5000, thread -> allows(leasing, "key", limits)))
                .isEqualTo(160_000);
    }

    @Test
    void anInterruptedThreadStillGetsItsAnswerAndStaysInterrupted() {
        Thread.currentThread().interrupt();

        boolean allowed = allows(one, "key", limits("1/day"));

        assertThat(Thread.interrupted()).isTrue();
        assertThat(allowed).isTrue();
    }

    @Test
    void applicationsKeepApartWhateverTheirPrefixes() {
        Limits limits = limits("1/day");
        take(one, "key", limits);
        Keyspace nested =
                instance("app:v1:" + name("").split(":", -1)[2], Duration.ZERO).open(options);
        Keyspace wildcard = instance("a*[{p}]?", Duration.ZERO).open(options);
        assertThat(allows(nested, "key", limits)).isTrue();
        assertThat(allows(wildcard, "key", limits)).isTrue();

        wildcard.resetAll();
        assertThat(List.of(one, nested, wildcard))
                .map(app -> remaining(app, "key", limits))
                .containsExactly(0L, 0L, 1L);
        one.resetAll();
        assertThat(List.of(one, nested))
                .map(app -> remaining(app, "key", limits))
                .containsExactly(1L, 0L);
    }

    @Test
    void noticesReachOtherInstancesAndAreKeptByReading() {
        punctual.shared.post("api/premium", "20/min, \"é\"");
        redis.cli("expire", "app:v1:notices", "100");

        assertThat(fast.shared.read()).isEqualTo(Map.of("api/premium", "20/min, \"é\""));
        assertThat(Long.parseLong(redis.cli("ttl", "app:v1:notices"))).isGreaterThan(86_400);
        fast.shared.post("api/premium", null);
        assertThat(punctual.shared.read()).isEmpty();
    }
}
