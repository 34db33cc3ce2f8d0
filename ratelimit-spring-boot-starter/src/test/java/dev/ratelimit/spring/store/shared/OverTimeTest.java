package dev.ratelimit.spring.store.shared;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.keep;
import static dev.ratelimit.spring.store.Calls.lone;
import static dev.ratelimit.spring.store.Calls.refund;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.request;
import static dev.ratelimit.spring.store.Calls.reset;
import static dev.ratelimit.spring.store.Calls.run;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Result.Status;
import dev.ratelimit.spring.store.StoreOptions;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** What an instance holds by itself as time passes: remembered refusals, leases, and holds. */
@ParameterizedClass
@EnumSource(
        value = StoreKind.class,
        names = {"REDIS", "H2", "MEMCACHED"})
class OverTimeTest {

    /** Each test has its own, as the leases and holds that one leaves behind would add to the calls of the next. */
    private final StoppedSharedStore stopped;

    private final StoreKind kind;
    private final Instance secondStore;

    private StoreOptions options;
    private Keyspace one;
    private Keyspace other;

    OverTimeTest(StoreKind kind) {
        this.kind = kind;
        stopped = new StoppedSharedStore(kind.open());
        secondStore = stopped.anotherInstance(stopped.time);
    }

    @AfterEach
    void stop() throws Exception {
        stopped.close();
    }

    @BeforeEach
    void open() {
        open(Duration.ZERO, false, 0);
        stopped.nextMidnight();
    }

    private void open(Duration ban, boolean hasHolds, long lease) {
        options = options(ban, hasHolds, lease, OnStoreFailure.DENY);
        one = stopped.store.open(options);
        other = secondStore.open(options);
    }

    @ParameterizedTest
    @CsvSource({"1/h, 1, PT0S", "1/h, 1, PT2H", "1/h, 2, PT0S"})
    void aRefusedFloodCostsOneCallASecond(String limit, long cost, Duration ban) {
        open(ban, false, 0);
        Limits limits = limits(limit);
        take(one, "key", limits);
        take(one, "key", limits, cost);
        long before = stopped.store.roundTrips();

        for (int i = 0; i < 12; i++) {
            stopped.advance(ofMillis(250));
            assertThat(successes(8, 50, thread -> take(one, "key", limits, cost).isGrant()))
                    .isZero();
        }

        assertThat(stopped.store.roundTrips() - before).isEqualTo(3);
    }

    @Test
    void aFloodThatWaitsForHeldPermitsCostsFortyCallsASecond() {
        open(Duration.ZERO, true, 0);
        Limits limits = limits("1/h");
        Result held = take(one, "key", limits);
        take(one, "key", limits);
        long before = stopped.store.roundTrips();

        for (int i = 0; i < 20; i++) {
            stopped.advance(ofMillis(5));
            assertThat(successes(8, 50, thread -> allows(one, "key", limits))).isZero();
        }

        assertThat(stopped.store.roundTrips() - before).isEqualTo(4);
        refund(held);
    }

    @Test
    void theOtherPoliciesOfARefusedFloodShareItsCallAndStayUpToDate() {
        Limits tight = limits("1/h");
        Limits roomy = limits("100/day fixed-window");
        List<String> keys = List.of("second", "third", "fourth");
        Acquire[] call = Stream.concat(
                        Stream.of(request(one, "key", Intent.TAKE, tight, 1, 0)),
                        keys.stream().map(key -> request(one, key, Intent.TAKE, roomy, 1, 0)))
                .toArray(Acquire[]::new);
        take(one, "key", tight);
        run(call);
        keys.forEach(key -> take(other, key, roomy));
        long before = stopped.store.roundTrips();

        for (int i = 1; i <= 12; i++) {
            stopped.advance(ofMillis(250));
            List<Result> results = run(call);
            assertThat(results.get(0).status()).isEqualTo(Status.REFUSED);
            assertThat(results.subList(1, 4))
                    .map(result -> result.decision().remaining())
                    .containsOnly(i < 4 ? 100L : 99L);
        }

        // In Memcached, each of the four keys goes alone, and so do up to three refunds.
        assertThat(stopped.store.roundTrips() - before).isBetween(3L, kind == StoreKind.MEMCACHED ? 3L * 7 : 3L);
    }

    @Test
    void aRefusedFloodStaysAwayFromTheStoreWhileOthersSpendFromAPolicyThatItShares() {
        Limits roomy = limits("100/day");
        Acquire[] flood = {
            request(one, "key", Intent.TAKE, limits("1/h"), 1, 0), request(one, "all", Intent.TAKE, roomy, 1, 0)
        };
        run(flood);
        run(flood);
        long before = stopped.store.roundTrips();

        for (int i = 0; i < 10; i++) {
            assertThat(allows(one, "all", roomy)).isTrue();
            assertThat(run(flood)).noneMatch(Result::isGrant);
        }

        assertThat(stopped.store.roundTrips() - before).isEqualTo(10);
    }

    @Test
    void aLeakyBucketIsChargedForWhatItLends() {
        Acquire request = request(one, "lender", Intent.TAKE, limits("100000/s leaky-bucket"), 1, 0);

        assertThat(lone(request.with(one, 500)).permits()).isEqualTo(1 + 100);
        assertThat(lone(request).decision().retryAfter()).hasNanos(101 * 10_000);
    }

    @Test
    void aBlockedKeyNeverReachesTheStore() {
        long before = stopped.store.roundTrips();

        assertThat(take(one, "key", limits("0/s")).decision().retryable()).isFalse();
        assertThat(stopped.store.roundTrips()).isEqualTo(before);
    }

    @Test
    void aRememberedRefusalCountsDownAndCoversOnlyTheSameRequest() {
        Limits limits = limits("10/10min");
        take(one, "key", limits, 8);
        take(one, "key", limits, 5);
        stopped.advance(ofMillis(400));

        assertThat(take(one, "key", limits, 5).decision().retryAfter())
                .isEqualTo(ofMinutes(3).minusMillis(400));
        assertThat(allows(one, "key", limits)).isTrue();
        assertThat(take(one, "key", limits, 5).decision().retryAfter())
                .isEqualTo(ofMinutes(4).minusMillis(400));
        assertThat(take(one, "key", limits("20/10min"), 5).isGrant()).isTrue();
    }

    @Test
    void aResetOnAnotherInstanceIsSeenWithinASecondAndByALookAtOnce() {
        Limits limits = limits("1/h");
        take(one, "key", limits);
        take(one, "key", limits);

        reset(other, "key");

        assertThat(remaining(one, "key", limits)).isOne();
        stopped.advance(ofSeconds(1));
        assertThat(allows(one, "key", limits)).isTrue();
    }

    @Test
    void theHoldsOfADeadInstanceLapseWithinHalfAMinuteAndBanNobody() {
        open(ofMinutes(90), true, 0);
        Limits limits = limits("3/h sliding-window");
        Result alive = take(one, "key", limits);
        try (Instance dying = stopped.anotherInstance(stopped.time)) {
            assertThat(take(dying.open(options), "key", limits, 2).isGrant()).isTrue();
        }

        // Neither traffic nor the renewal of another hold may keep them alive.
        for (int i = 0; i < 3; i++) {
            assertThat(take(other, "key", limits).status()).isEqualTo(Status.BUSY);
            stopped.advanceRenewing(ofSeconds(10));
        }

        assertThat(remaining(other, "key", limits)).isEqualTo(2);
        refund(alive);
        keep(take(other, "key", limits, 3));
        assertThat(take(other, "key", limits).decision().retryAfter()).isEqualTo(ofMinutes(90));
    }

    @ParameterizedTest
    @CsvSource({"true, false", "false, true", "false, false"})
    void aCallOverMemoryAndTheStoreChargesBothOrNeither(boolean spentInMemory, boolean spentInStore) {
        Keyspace memory = stopped.instances.memory(stopped.time).open(options);
        Limits limits = limits("3/h");
        take(memory, "key", limits, spentInMemory ? 3 : 1);
        take(one, "key", limits, spentInStore ? 3 : 1);
        Acquire inMemory = request(memory, "key", Intent.TAKE, limits, 1, 0);
        Acquire inStore = request(one, "key", Intent.TAKE, limits, 1, 0);
        boolean fits = !spentInMemory && !spentInStore;

        assertThat(run(inMemory, inStore)).map(Result::isGrant).containsOnly(fits);
        assertThat(run(inStore, inMemory)).map(Result::isGrant).containsOnly(fits);

        assertThat(remaining(memory, "key", limits)).isEqualTo(spentInStore ? 2 : 0);
        assertThat(remaining(other, "key", limits)).isEqualTo(spentInMemory ? 2 : 0);
    }

    @Test
    void aBusyKeyWithALeaseSeldomReachesTheStore() {
        open(Duration.ZERO, false, 100);
        Limits limits = limits("1000000/day");
        long before = stopped.store.roundTrips();

        for (int i = 1; i <= 5000; i++) {
            assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(1_000_000 - i);
        }

        assertThat(stopped.store.roundTrips() - before).isBetween(50L, 60L);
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

        stopped.advance(Housekeeping.LEASE_LIFE);

        eventually().until(() -> remaining(other, "key", limits) == 850);
        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(849);
    }

    @Test
    void unspentPermitsGoBackWhenAnInstanceStops() {
        open(Duration.ZERO, false, 100);
        Limits limits = limits("1000/day");
        try (Instance stopping = stopped.anotherInstance(stopped.time)) {
            Keyspace keys = stopping.open(options);
            successes(1, 150, thread -> allows(keys, "key", limits));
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
            stopped.advance(ofSeconds(1));
        }
    }

    @Test
    void aLeaseTakesBackItsPermitsAndEndsWithAChangedLimitOrAReset() {
        open(Duration.ZERO, false, 100);
        Limits limits = limits("1000/day");
        successes(1, 150, thread -> allows(one, "key", limits));
        Result leased = take(one, "key", limits);
        refund(leased);
        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(849);

        assertThat(allows(one, "key", limits("100/day"))).isFalse();
        successes(1, 150, thread -> allows(one, "key", limits));
        reset(one, "key");
        assertThat(take(one, "key", limits).decision().remaining()).isEqualTo(999);
    }
}
