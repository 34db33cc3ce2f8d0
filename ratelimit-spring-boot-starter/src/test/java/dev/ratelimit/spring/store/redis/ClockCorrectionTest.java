package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.peek;
import static dev.ratelimit.spring.store.Calls.queue;
import static dev.ratelimit.spring.store.Calls.refund;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Calls;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.redis.FirstRelease.Verdict;
import dev.ratelimit.spring.store.shared.Instance;
import dev.ratelimit.spring.store.shared.SharedStore;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Redis's clock runs a month ahead, and is corrected. The true time is 40 seconds after midnight on 1 January. */
class ClockCorrectionTest {

    private static final Duration AHEAD = ofDays(31).plusSeconds(27).plusNanos(123_000);

    private final StoppedRedis redis = new StoppedRedis();

    private Keyspace keys = redis.store.open(options());

    @BeforeEach
    void runAhead() {
        redis.advance(ofSeconds(40));
        setClockAhead(AHEAD);
    }

    @AfterEach
    void stop() throws Exception {
        redis.close();
    }

    private void setClockAhead(Duration ahead) {
        redis.fixture.setClock(redis.time.epochNanos() + ahead.toNanos());
    }

    private void correctClock() {
        setClockAhead(Duration.ZERO);
    }

    private Duration untilExpiry() {
        String name = RedisFixture.NAMES.policy(keys.options.policy()) + Fingerprint.of("key");
        return ofSeconds(Long.parseLong(redis.server.cli("expiretime", name))).minusNanos(redis.time.epochNanos());
    }

    @ParameterizedTest
    @CsvSource({
        "1/min, PT1M",
        "1/min leaky-bucket, PT1M",
        "1/min fixed-window, PT20S",
        "1/min sliding-window, PT1M",
        "1/min sliding-counter, PT1M20S",
        "1/day fixed-window, PT23H59M20S",
        "1/month, PT743H59M20S"
    })
    void aKeyRecoversAsIfItWereUsedAtTheFirstLookAfterwards(String limit, Duration wait) {
        Limits limits = limits(limit);
        take(keys, "key", limits);
        correctClock();

        assertThat(peek(keys, "key", limits, 1).retryAfter()).isEqualTo(wait);
        assertThat(untilExpiry()).isEqualTo(wait);
        redis.advance(wait.minusMillis(1));
        assertThat(peek(keys, "key", limits, 1).retryAfter()).isEqualTo(ofMillis(1));
        redis.advance(ofMillis(1));
        assertThat(allows(keys, "key", limits)).isTrue();
    }

    @ParameterizedTest
    @EnumSource
    void aLimitThatTheFirstCallDoesNotUseIsCorrectedToo(Algorithm algorithm) {
        Limits limits = limits("1/min " + algorithm);
        take(keys, "key", limits);
        correctClock();

        remaining(keys, "key", limits("1/h"));

        assertThat(remaining(keys, "key", limits)).isZero();
        redis.advance(ofSeconds(80));
        assertThat(allows(keys, "key", limits)).isTrue();
    }

    @ParameterizedTest
    @EnumSource
    void aQueueKeepsItsPlaces(Algorithm algorithm) {
        Limits limits = limits("1/min " + algorithm);
        for (int i = 0; i < 4; i++) {
            assertThat(queue(keys, "key", limits, ofHours(1).toNanos()).isGrant())
                    .isTrue();
        }
        Duration wait = peek(keys, "key", limits, 1).retryAfter();
        correctClock();

        assertThat(peek(keys, "key", limits, 1).retryAfter())
                .isBetween(wait, algorithm == Algorithm.SLIDING_COUNTER ? wait.plusMinutes(1) : wait);
    }

    @Test
    void aSlidingCountersPreviousWindowKeepsItsWeight() {
        Limits limits = limits("100/min sliding-counter");
        take(keys, "key", limits, 60);
        setClockAhead(AHEAD.plusMinutes(1));
        long left = take(keys, "key", limits, 10).decision().remaining();
        correctClock();

        assertThat(remaining(keys, "key", limits)).isEqualTo(left).isEqualTo(37);
    }

    @Test
    void everyEntryOfALongLogKeepsItsAge() {
        Limits limits = limits("200/min sliding-window");
        List<Result> grants = new ArrayList<>();
        for (int i = 0; i < 200; i++) {
            setClockAhead(AHEAD.plusMillis(100L * i));
            grants.add(take(keys, "key", limits));
        }
        grants.subList(0, 50).forEach(Calls::refund);
        correctClock();

        for (int i = 50; i < 200; i++) {
            assertThat(peek(keys, "key", limits, i + 1).retryAfter()).isEqualTo(ofMillis(60_000 - 100L * (199 - i)));
        }
    }

    @Test
    void aBanLastsItsLengthFromTheFirstRefusalAfterwards() {
        keys = redis.store.open(options(ofMinutes(5), false, 0, OnStoreFailure.DENY));
        Limits limits = limits("1/s");
        take(keys, "key", limits);
        take(keys, "key", limits);
        Keyspace elsewhere = redis.anotherInstance(redis.time).open(keys.options);
        correctClock();

        assertThat(take(elsewhere, "key", limits).decision().retryAfter()).isEqualTo(ofMinutes(5));
        assertThat(untilExpiry()).isEqualTo(ofMinutes(5));
        redis.advance(ofMinutes(5));
        assertThat(allows(elsewhere, "key", limits)).isTrue();
    }

    @Test
    void holdsStayUntilTheyAreSettledOrLapse() {
        keys = redis.store.open(options(Duration.ZERO, true, 0, OnStoreFailure.DENY));
        Limits limits = limits("5/h");
        Result alive = take(keys, "key", limits);
        try (Instance dying = redis.anotherInstance(redis.time)) {
            take(dying.open(keys.options), "key", limits, 2);
        }
        correctClock();

        assertThat(remaining(keys, "key", limits)).isEqualTo(2);
        refund(alive);
        assertThat(remaining(keys, "key", limits)).isEqualTo(3);
        assertThat(untilExpiry()).isEqualTo(SharedStore.HOLD_LIFE);
        redis.advance(SharedStore.HOLD_LIFE);
        assertThat(remaining(keys, "key", limits)).isEqualTo(5);
    }

    /** It notes only the half minute of a write, so its keys may take that much longer. */
    @ParameterizedTest
    @EnumSource
    void aKeyThatTheFirstReleaseWroteRecoversForBothReleases(Algorithm algorithm) {
        keys = redis.store.open(options(Duration.ZERO, true, 0, OnStoreFailure.DENY));
        Limits limits = limits("1/min " + algorithm);
        FirstRelease old =
                new FirstRelease(redis, keys.options, "key", limits.list().get(0));
        old.take();
        correctClock();

        assertThat(remaining(keys, "key", limits)).isZero();
        assertThat(old.take().verdict()).isNotEqualTo(Verdict.ALLOWED);
        redis.advance(ofSeconds(algorithm == Algorithm.SLIDING_COUNTER ? 150 : 90));
        assertThat(old.take().verdict()).isEqualTo(Verdict.ALLOWED);
    }

    @Test
    void aSmallStepBackOnlyDelays() {
        Limits limits = limits("1/min");
        take(keys, "key", limits);
        setClockAhead(AHEAD.minusMillis(900));

        assertThat(peek(keys, "key", limits, 1).retryAfter()).isEqualTo(ofMillis(60_900));
    }
}
