package dev.ratelimit.spring.redis;

import static dev.ratelimit.spring.redis.Instances.AMPLE;
import static dev.ratelimit.spring.redis.Instances.allows;
import static dev.ratelimit.spring.redis.Instances.eventually;
import static dev.ratelimit.spring.redis.Instances.factory;
import static dev.ratelimit.spring.redis.Instances.limits;
import static dev.ratelimit.spring.redis.Instances.remaining;
import static dev.ratelimit.spring.redis.Instances.scriptCalls;
import static dev.ratelimit.spring.redis.Instances.successes;
import static dev.ratelimit.spring.redis.Instances.take;
import static dev.ratelimit.spring.redis.Instances.terms;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Intent;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Terms;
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
    private static RedisStore punctual;
    private static RedisStore fast;

    private final Terms terms = terms();
    private final Budgets one = punctual.open(terms);
    private final Budgets other = fast.open(terms);

    @BeforeAll
    static void start() {
        redis = instances.own(RedisServer.start());
        punctual = instances.on(redis);
        fast = instance("app", Duration.ofMinutes(10));
    }

    private static RedisStore instance(String prefix, Duration clockError) {
        TimeSource clock = () -> TimeSource.system().epochNanos() + clockError.toNanos();
        return instances.on(factory(redis), prefix, AMPLE, clock, Batcher.source());
    }

    @AfterAll
    static void stop() throws Exception {
        instances.close();
    }

    private String name(String key) {
        return punctual.names.policy(terms.policy()) + Fingerprint.of(key);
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
                thread -> (thread % 2 == 0 ? one : other)
                        .decide("key", limits, 1, maxWait, Intent.QUEUE)
                        .decision()
                        .allowed());

        assertThat(granted).isEqualTo(200);
    }

    @Test
    void anInstanceWhoseClockIsInAnotherYearCountsInRedissMonth() {
        Limits limits = limits("2/month");
        var decision = take(instance("app", Duration.ofDays(-400)).open(terms), "key", limits)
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
    void oldAndNewInstancesSideBySideDoNotResetEachOther() {
        Limits old = limits("100/day");
        one.decide("key", old, 10, 0, Intent.TAKE);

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
        grant.giveBack();
        remaining(one, "key", limits("5/300d " + algorithm));
        assertThat(redis.cli("exists", name("key"))).isEqualTo("0");
    }

    @Test
    void everyKeyHasAnExpiry() {
        Budgets banning = punctual.open(terms(Duration.ofHours(1), true, 0, OnStoreFailure.DENY));
        take(banning, "banned", limits("1/min")).keep();
        take(banning, "banned", limits("1/min"));
        take(banning, "in flight", limits("1/min sliding-window"));
        punctual.post("notice", "value");

        List<String> keys = redis.cli("keys", "*").lines().toList();
        assertThat(keys).hasSizeGreaterThanOrEqualTo(3).allMatch(key -> key.contains(":v1:"));
        assertThat(keys).map(key -> redis.cli("pttl", key)).doesNotContain("-1");
        punctual.post("notice", null);
    }

    @Test
    void nothingFailsOrCountsTwiceAfterScriptFlush() {
        Limits limits = limits("10/day");
        take(one, "key", limits);

        assertThat(redis.cli("script", "flush")).isEqualTo("OK");

        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(8);
        assertThat(punctual.read()).isEmpty();
    }

    @Test
    void aConnectionThatRedisClosedWhileIdleIsNoOutage() {
        Limits limits = limits("10/day");
        take(one, "key", limits);

        redis.cli("client", "kill", "type", "normal");
        Instances.letDisconnectArrive();

        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(8);
        assertThat(punctual.status.failures.sum()).isZero();
    }

    @Test
    void decisionsThatArriveDuringACallLeaveTogether() {
        Limits limits = limits("1000/day");
        take(one, "key", limits);
        long before = scriptCalls(redis);
        List<Thread> callers = IntStream.range(0, 50)
                .mapToObj(i -> new Thread(() -> take(one, i % 2 == 0 ? "key" : "key" + i, limits)))
                .toList();

        redis.freeze();
        callers.forEach(Thread::start);
        eventually().until(() -> callers.stream().allMatch(caller -> caller.getState() == Thread.State.TIMED_WAITING));
        redis.thaw();
        eventually().until(() -> callers.stream().noneMatch(Thread::isAlive));

        assertThat(scriptCalls(redis) - before).isEqualTo(2);
        assertThat(remaining(other, "key", limits)).isEqualTo(1000 - 26);
    }

    @Test
    void aVeryFastLeakyBucketPassesAWholeBatch() {
        Limits limits = limits("1000000000/s leaky-bucket");

        assertThat(successes(32, 20, thread -> allows(one, "key", limits))).isEqualTo(640);
    }

    @Test
    void aLeaseFromALeakyBucketTakesNoTurnFromItsOwnBatch() {
        Budgets leasing = punctual.open(terms(Duration.ZERO, false, 1000, OnStoreFailure.DENY));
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
        Budgets nested =
                instance("app:v1:" + name("").split(":", -1)[2], Duration.ZERO).open(terms);
        Budgets wildcard = instance("a*[{p}]?", Duration.ZERO).open(terms);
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
        punctual.post("api/premium", "20/min, \"é\"");
        redis.cli("expire", "app:v1:notices", "100");

        assertThat(fast.read()).isEqualTo(Map.of("api/premium", "20/min, \"é\""));
        assertThat(Long.parseLong(redis.cli("ttl", "app:v1:notices"))).isGreaterThan(86_400);
        fast.post("api/premium", null);
        assertThat(punctual.read()).isEmpty();
    }
}
