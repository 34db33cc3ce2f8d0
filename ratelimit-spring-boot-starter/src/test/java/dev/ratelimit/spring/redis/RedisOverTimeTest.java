package dev.ratelimit.spring.redis;

import static dev.ratelimit.spring.redis.Instances.allows;
import static dev.ratelimit.spring.redis.Instances.eventually;
import static dev.ratelimit.spring.redis.Instances.limits;
import static dev.ratelimit.spring.redis.Instances.remaining;
import static dev.ratelimit.spring.redis.Instances.scriptCalls;
import static dev.ratelimit.spring.redis.Instances.successes;
import static dev.ratelimit.spring.redis.Instances.take;
import static dev.ratelimit.spring.redis.Instances.terms;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Intent;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Terms;
import dev.ratelimit.spring.store.Verdict;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** What an instance holds by itself as time passes: remembered refusals, leases, and permits in flight. */
class RedisOverTimeTest {

    private static StoppedRedis redis;
    private static RedisStore secondStore;

    private Terms terms;
    private Budgets one;
    private Budgets other;

    @BeforeAll
    static void start() {
        redis = new StoppedRedis();
        secondStore = redis.anotherInstance(redis.time);
    }

    @AfterAll
    static void stop() throws Exception {
        if (redis != null) {
            redis.close();
        }
    }

    @BeforeEach
    void open() {
        open(Duration.ZERO, false, 0);
        redis.nextMidnight();
    }

    private void open(Duration ban, boolean provisional, long lease) {
        terms = terms(ban, provisional, lease, OnStoreFailure.DENY);
        one = redis.store.open(terms);
        other = secondStore.open(terms);
    }

    @ParameterizedTest
    @CsvSource({"1/h, 1, PT0S, false", "1/h, 1, PT2H, false", "1/h, 1, PT0S, true", "1/h, 2, PT0S, false"})
    void aRefusedFloodCostsOneCallASecond(String limit, long cost, Duration ban, boolean inFlight) {
        open(ban, inFlight, 0);
        Limits limits = limits(limit);
        take(one, "key", limits);
        one.decide("key", limits, cost, 0, Intent.TAKE);
        long before = scriptCalls(redis.server);

        for (int i = 0; i < 12; i++) {
            redis.advance(ofMillis(250));
            assertThat(successes(8, 50, thread -> one.tryTake("key", limits, cost, 0) == 0))
                    .isZero();
        }

        assertThat(scriptCalls(redis.server) - before).isEqualTo(3);
    }

    @Test
    void theOtherPoliciesOfARefusedFloodShareItsCallAndStayUpToDate() {
        Limits tight = limits("1/h");
        Limits roomy = limits("100/day fixed-window");
        List<String> keys = List.of("second", "third", "fourth");
        successes(1, 2, thread -> allows(one, "key", tight));
        keys.forEach(key -> one.glance(key, roomy, 1, 0));
        keys.forEach(key -> take(other, key, roomy));
        long before = scriptCalls(redis.server);

        for (int i = 1; i <= 12; i++) {
            redis.advance(ofMillis(250));
            assertThat(allows(one, "key", tight)).isFalse();
            assertThat(keys)
                    .map(key -> one.glance(key, roomy, 1, 0).decision().remaining())
                    .containsOnly(i < 4 ? 100L : 99L);
        }

        assertThat(scriptCalls(redis.server) - before).isEqualTo(3);
    }

    @Test
    void aLeakyBucketIsChargedForWhatItLends() {
        Question question = new Question(limits("100000/s leaky-bucket"), 1, 0, Intent.TAKE);
        Ledger ledger = redis.store.ledger(terms);

        assertThat(ledger.ask("lender", question, 500).leased()).isEqualTo(100);
        assertThat(ledger.ask("lender", question, 0).decision().retryAfter()).hasNanos(101 * 10_000);
    }

    @Test
    void aBlockedKeyNeverReachesRedis() {
        long before = scriptCalls(redis.server);

        assertThat(take(one, "key", limits("0/s")).decision().retryable()).isFalse();
        assertThat(scriptCalls(redis.server)).isEqualTo(before);
    }

    @Test
    void aRememberedRefusalCountsDownAndCoversOnlyTheSameRequest() {
        Limits limits = limits("10/10min");
        one.decide("key", limits, 8, 0, Intent.TAKE);
        one.decide("key", limits, 5, 0, Intent.TAKE);
        redis.advance(ofMillis(400));

        assertThat(one.decide("key", limits, 5, 0, Intent.TAKE).decision().retryAfter())
                .isEqualTo(ofMinutes(3).minusMillis(400));
        assertThat(allows(one, "key", limits)).isTrue();
        assertThat(one.decide("key", limits, 5, 0, Intent.TAKE).decision().retryAfter())
                .isEqualTo(ofMinutes(4).minusMillis(400));
        assertThat(one.tryTake("key", limits("20/10min"), 5, 0)).isZero();
    }

    @Test
    void aResetOnAnotherInstanceIsSeenWithinASecondAndByALookAtOnce() {
        Limits limits = limits("1/h");
        take(one, "key", limits);
        take(one, "key", limits);

        other.reset("key");

        assertThat(remaining(one, "key", limits)).isOne();
        redis.advance(ofSeconds(1));
        assertThat(allows(one, "key", limits)).isTrue();
    }

    @Test
    void permitsThatACrashedInstanceLeftInFlightStayChargedButStopHoldingOffABan() {
        open(ofMinutes(90), true, 0);
        Limits limits = limits("2/h sliding-window");
        take(one, "key", limits);

        // Traffic that goes on must not keep them in flight.
        for (int i = 0; i < 6; i++) {
            take(other, "key", limits).giveBack();
            redis.advance(ofSeconds(10));
        }
        take(other, "key", limits).keep();

        assertThat(take(other, "key", limits).decision().retryAfter()).isEqualTo(ofMinutes(90));
    }

    @ParameterizedTest
    @EnumSource
    void aClockThatStepsBackHandsOutNothing(Algorithm algorithm) {
        Limits limits = limits("3/min " + algorithm);
        one.decide("key", limits, 3, 0, Intent.TAKE);

        redis.setRedisClock(redis.time.epochNanos() - ofMinutes(5).toNanos());

        assertThat(take(one, "key", limits).decision().retryAfter()).isBetween(ofMinutes(5), ofMinutes(7));
    }

    @Test
    void aSlidingWindowKeepsNoPagesThatHaveLapsed() {
        String name = redis.store.names.policy(terms.policy()) + Fingerprint.of("key");
        take(one, "key", limits("1/day"));
        for (int i = 0; i < 500; i++) {
            take(one, "key", limits("100/s sliding-window"));
            redis.advance(ofMillis(20));
        }
        assertThat(Integer.parseInt(redis.server.cli("hlen", name))).isBetween(3, 4);

        redis.advance(ofSeconds(1));
        take(one, "key", limits("1/h"));
        assertThat(redis.server.cli("hkeys", name)).isEqualTo("state");
    }

    @Test
    void aBusyKeyWithALeaseSeldomReachesRedis() {
        open(Duration.ZERO, false, 100);
        Limits limits = limits("1000000/day");
        long before = scriptCalls(redis.server);

        for (int i = 1; i <= 5000; i++) {
            assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(1_000_000 - i);
        }

        assertThat(scriptCalls(redis.server) - before).isBetween(50L, 60L);
        assertThat(remaining(other, "key", limits)).isBetween(995_000L - 99, 995_000L);
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void leasesNeverAdmitMoreThanTheLimit(Algorithm algorithm) {
        open(Duration.ZERO, false, 50);
        Limits limits = limits("1000/day " + algorithm);

        long granted = successes(16, 100, thread -> allows(thread % 2 == 0 ? one : other, "key", limits));

        assertThat(granted).isBetween(900L, 1000L);
    }

    @ParameterizedTest
    @EnumSource(names = "LEAKY_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void unspentPermitsGoBackWhenALeaseRunsOut(Algorithm algorithm) {
        open(Duration.ZERO, false, 100);
        Limits limits = limits("1000/day " + algorithm);
        successes(1, 150, thread -> allows(one, "key", limits));
        assertThat(remaining(other, "key", limits)).isLessThan(850);

        redis.advance(Leases.LIFE);

        eventually().until(() -> remaining(other, "key", limits) == 850);
        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(849);
    }

    @Test
    void unspentPermitsGoBackWhenAnInstanceStops() {
        open(Duration.ZERO, false, 100);
        Limits limits = limits("1000/day");
        try (RedisStore stopping = redis.anotherInstance(redis.time)) {
            Budgets budgets = stopping.open(terms);
            successes(1, 150, thread -> allows(budgets, "key", limits));
        }

        assertThat(remaining(other, "key", limits)).isEqualTo(850);
    }

    @Test
    void aQuietKeyLeasesNothing() {
        open(Duration.ZERO, false, 100);
        Limits limits = limits("1000/day fixed-window");
        for (int i = 1; i <= 3; i++) {
            take(one, "key", limits);
            assertThat(remaining(other, "key", limits)).isEqualTo(1000 - i);
            redis.advance(ofSeconds(1));
        }
    }

    @Test
    void aLeaseTakesBackItsPermitsAndEndsWithAChangedLimitOrAReset() {
        open(Duration.ZERO, false, 100);
        Limits limits = limits("1000/day");
        successes(1, 150, thread -> allows(one, "key", limits));
        Verdict leased = take(one, "key", limits);
        leased.giveBack();
        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(849);

        assertThat(allows(one, "key", limits("100/day"))).isFalse();
        successes(1, 150, thread -> allows(one, "key", limits));
        one.reset("key");
        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(999);
    }
}
