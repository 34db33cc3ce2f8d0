package dev.ratelimit.spring.store.shared;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.keep;
import static dev.ratelimit.spring.store.Calls.lone;
import static dev.ratelimit.spring.store.Calls.peek;
import static dev.ratelimit.spring.store.Calls.refund;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.request;
import static dev.ratelimit.spring.store.Calls.reset;
import static dev.ratelimit.spring.store.Calls.settle;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Calls;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.StoreOptions;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the store hears after an outage, on a stopped clock. */
@ParameterizedClass
@EnumSource(
        value = StoreKind.class,
        names = {"REDIS", "H2", "MEMCACHED"})
class CatchUpTest {

    private static final Duration BAN = Duration.ofHours(1);

    private final StoppedSharedStore stopped;
    private final Instance here;
    private final Instance there;
    private final StoreOptions options = options(BAN, false, 0, OnStoreFailure.LOCAL);
    private final StoreOptions unbanning = options(Duration.ZERO, false, 0, OnStoreFailure.LOCAL);

    CatchUpTest(StoreKind kind) {
        stopped = new StoppedSharedStore(kind.open());
        here = stopped.store;
        there = stopped.anotherInstance(stopped.time);
    }

    @AfterEach
    void stop() throws Exception {
        stopped.close();
    }

    private void beginOutage() {
        stopped.fixture.beginOutage();
    }

    private void endOutage() {
        stopped.fixture.endOutage();
        for (Instance instance : List.of(here, there)) {
            eventually().until(() -> !instance.isDegraded());
            Housekeeping.catchUp(instance.shared);
        }
    }

    private Keyspace observer(StoreOptions policy) {
        return stopped.anotherInstance(stopped.time).open(policy);
    }

    @ParameterizedTest
    @ValueSource(strings = {"token-bucket", "fixed-window", "sliding-window", "sliding-counter"})
    void eachInstanceAdmitsWhatWasLeftAndNoneAdmitsMoreAfterwards(String algorithm) {
        Limits limits = limits("1000/day " + algorithm);
        List<Keyspace> both = List.of(here.open(unbanning), there.open(unbanning));
        take(both.get(0), "key", limits, 499);
        remaining(both.get(1), "key", limits);

        beginOutage();
        assertThat(both)
                .map(keys -> successes(4, 200, thread -> allows(keys, "key", limits)))
                .containsExactly(501L, 501L);
        endOutage();

        Keyspace third = observer(unbanning);
        assertThat(List.of(both.get(0), both.get(1), third)).noneMatch(keys -> allows(keys, "key", limits));
        assertThat(remaining(third, "key", limits("2000/day " + algorithm))).isEqualTo(499);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "10/min",
                "10/min leaky-bucket",
                "10/min fixed-window",
                "10/min sliding-window",
                "10/min sliding-counter",
                "10/min sliding-window, 300/day fixed-window"
            })
    void aClientWithinItsLimitIsNeverRefusedThroughALongOutageOfTwoInstances(String text) {
        Limits limits = limits(text);
        List<Keyspace> both = List.of(here.open(options), there.open(options));

        for (int call = 0; call < 150; call++) {
            if (call == 25) {
                beginOutage();
            } else if (call == 120) {
                endOutage();
            }
            assertThat(allows(both.get(call % 2), "key", limits))
                    .as("call %d", call)
                    .isTrue();
            stopped.advance(Duration.ofSeconds(7));
        }
    }

    static Stream<Arguments> histories() {
        return Stream.of(
                        "20/min",
                        "6/min leaky-bucket",
                        "20/min fixed-window",
                        "12/min sliding-window",
                        "20/min sliding-counter",
                        "3/10s, 8/min sliding-window, 60/day fixed-window")
                .map(limit -> Arguments.of(limit, limit.hashCode()));
    }

    @ParameterizedTest
    @MethodSource("histories")
    void oneInstanceDecidesAsIfThereHadBeenNoOutages(String text, long seed) {
        Limits limits = limits(text);
        Keyspace shared = here.open(options(Duration.ofSeconds(15), false, 0, OnStoreFailure.LOCAL));
        Keyspace undisturbed = stopped.instances.memory(stopped.time).open(shared.options);
        Random random = new Random(seed);

        for (int call = 0; call < 240; call++) {
            if (call % 60 == 10) {
                beginOutage();
            } else if (call % 60 == 45) {
                endOutage();
            }
            long cost = 1L + random.nextInt(2);
            Result expected = take(undisturbed, "key", limits, cost);
            Result actual = take(shared, "key", limits, cost);
            assertThat(actual.status()).as("call %d", call).isEqualTo(expected.status());
            if (actual.isGrant() && random.nextInt(6) == 0) {
                refund(expected);
                refund(actual);
            }
            // An odd step, so that no call falls on the very moment at which a permit returns.
            stopped.advance(Duration.ofMillis(random.nextInt(5000)).plusNanos(37_000));
        }
    }

    @Test
    void aLongSlidingWindowAdmitsNoMoreThanItsLimitAndItsEstimateBansNobody() {
        Limits limits = limits("100/100s sliding-window");
        Keyspace keys = here.open(options);
        for (int second = 0; second < 100; second++) {
            take(keys, "key", limits);
            stopped.advance(Duration.ofSeconds(1));
        }

        beginOutage();
        stopped.advance(Duration.ofSeconds(29));

        // 30 have lapsed, and the summary may date a sixteenth of the limit too late.
        assertThat(successes(1, 50, thread -> allows(keys, "key", limits))).isBetween(23L, 30L);
        assertThat(take(keys, "key", limits).decision().retryAfter()).isLessThan(Duration.ofSeconds(10));
    }

    @Test
    void aBanThatBeganInAnOutageHoldsEverywhereAfterIt() {
        Limits limits = limits("2/min");
        Keyspace keys = here.open(options);
        beginOutage();
        successes(1, 3, thread -> allows(keys, "key", limits));
        stopped.advance(Duration.ofMinutes(10));

        endOutage();

        assertThat(take(there.open(options), "key", limits).decision().retryAfter())
                .isEqualTo(Duration.ofMinutes(50));
    }

    @Test
    void aKeyThatWasBannedForOneLimitKeepsWhatItHadOfAnother() {
        Limits limits = limits("2/s, 100/day fixed-window");
        Keyspace keys = here.open(options);
        successes(1, 3, thread -> allows(keys, "key", limits));

        beginOutage();
        stopped.advance(BAN);

        assertThat(take(keys, "key", limits).decision().quotas().get(1).remaining())
                .isEqualTo(97);
    }

    @Test
    void requestsThatWereOpenWhenAnOutageBeganStillHoldTheirPermits() {
        Limits limits = limits("5/15m sliding-window");
        StoreOptions policy = options(BAN, true, 0, OnStoreFailure.LOCAL);
        Keyspace logins = here.open(policy);
        List<Result> open =
                Stream.generate(() -> take(logins, "key", limits)).limit(4).toList();

        beginOutage();
        Result fifth = take(logins, "key", limits);
        assertThat(take(logins, "key", limits).status()).isEqualTo(Result.Status.BUSY);
        keep(open.get(0));
        open.subList(1, 4).forEach(Calls::refund);
        stopped.advance(Duration.ofSeconds(10));
        endOutage();
        keep(fifth);

        Result seen = lone(request(there.open(policy), "key", Intent.PEEK, limits, 4, 0));
        assertThat(seen.held()).isZero();
        assertThat(seen.decision().remaining()).isEqualTo(3);
        // The first failure counts from when it happened.
        assertThat(seen.decision().retryAfter())
                .isEqualTo(Duration.ofMinutes(15).minusSeconds(10));
    }

    @ParameterizedTest
    @ValueSource(strings = {"token-bucket", "fixed-window", "sliding-window", "sliding-counter"})
    void aGrantOfAnOutageCanBeRefundedAfterIt(String algorithm) {
        Limits limits = limits("10/day " + algorithm);
        Keyspace keys = here.open(options);
        beginOutage();
        Result grant = take(keys, "key", limits, 6);
        endOutage();
        Keyspace other = there.open(options);
        assertThat(remaining(other, "key", limits)).isEqualTo(4);

        settle(grant, 1);

        assertThat(remaining(other, "key", limits)).isEqualTo(9);
    }

    @Test
    void aResetInAnOutageWipesOnlyWhatCameBeforeIt() {
        Limits limits = limits("10/day");
        Keyspace keys = here.open(options);
        take(keys, "key", limits, 3);
        beginOutage();
        take(keys, "key", limits, 4);
        reset(keys, "key");
        take(keys, "key", limits, 2);

        endOutage();

        assertThat(remaining(there.open(options), "key", limits)).isEqualTo(8);
    }

    @Test
    void whatPassedUnderAllowStaysUncounted() {
        StoreOptions allowing = options(Duration.ZERO, false, 0, OnStoreFailure.ALLOW);
        Limits limits = limits("10/day");
        beginOutage();
        take(here.open(allowing), "key", limits, 4);

        endOutage();

        assertThat(remaining(there.open(allowing), "key", limits)).isEqualTo(10);
    }

    @Test
    void manyKeysAreAllDeliveredAndARequestBringsItsOwnKeyUpToDate() {
        Limits limits = limits("3/day");
        Keyspace keys = here.open(unbanning);
        beginOutage();
        IntStream.range(0, 5000).forEach(key -> take(keys, "key" + key, limits, 3));

        stopped.fixture.endOutage();
        eventually().pollInterval(Duration.ofMillis(1)).until(() -> !here.isDegraded());
        assertThat(IntStream.range(0, 50)).noneMatch(key -> allows(keys, "key" + key * 100, limits));
        endOutage();

        Keyspace other = there.open(unbanning);
        assertThat(IntStream.range(0, 5000)).allMatch(key -> remaining(other, "key" + key, limits) == 0);
    }

    @Test
    void longChargesAreSpreadOverManyRoundTripsWhenRequestsCarryThem() {
        Limits limits = limits("200/day sliding-window");
        Keyspace keys = here.open(unbanning);
        beginOutage();
        for (int call = 0; call < 130; call++) {
            IntStream.range(0, 40).forEach(key -> take(keys, "key" + key, limits));
            stopped.advance(Duration.ofMillis(1));
        }
        long before = here.roundTrips();
        stopped.fixture.endOutage();
        eventually().pollInterval(Duration.ofMillis(1)).until(() -> !here.isDegraded());

        var answers = IntStream.range(0, 40)
                .mapToObj(key -> Call.of(request(keys, "key" + key, Intent.TAKE, limits, 1, 0))
                        .execute())
                .toList();

        assertThat(answers)
                .map(answer -> answer.join().get(0).decision().remaining())
                .containsOnly(69L);
        assertThat(here.roundTrips() - before).isGreaterThanOrEqualTo(40);
    }

    @Test
    void openRequestsStillHoldTheirPermitsAfterAnOutageHoweverLongItWas() {
        Limits limits = limits("5/15m sliding-window");
        StoreOptions policy = options(BAN, true, 0, OnStoreFailure.LOCAL);
        Keyspace logins = here.open(policy);
        Result before = take(logins, "key", limits, 2);
        beginOutage();
        Result during = take(logins, "key", limits, 3);
        stopped.advance(Duration.ofMinutes(2));
        endOutage();

        Keyspace other = there.open(policy);
        assertThat(take(logins, "key", limits).status()).isEqualTo(Result.Status.BUSY);
        stopped.advanceRenewing(Duration.ofMinutes(1));
        assertThat(remaining(other, "key", limits)).isZero();

        refund(during);
        keep(before);
        assertThat(remaining(other, "key", limits)).isEqualTo(3);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aBanOfAnOutageIsVoidIfTheCountBehindItHadBeenResetElsewhere(boolean wasReset) {
        Limits limits = limits("5/15m sliding-window");
        Keyspace keys = here.open(options);
        Keyspace other = there.open(options);
        take(keys, "key", limits, 5);
        if (wasReset) {
            reset(other, "key");
        }
        beginOutage();
        take(keys, "key", limits);
        endOutage();

        assertThat(peek(other, "key", limits, 1).retryAfter()).isEqualTo(wasReset ? Duration.ZERO : BAN);
    }

    @Test
    void resettingAllKeysInAnOutageWipesOnlyWhatCameBeforeIt() {
        Limits limits = limits("10/day");
        Keyspace keys = here.open(unbanning);
        take(keys, "key", limits, 3);
        beginOutage();
        take(keys, "key", limits);
        keys.resetAll();
        take(keys, "key", limits, 6);

        stopped.fixture.endOutage();
        eventually().pollInterval(Duration.ofMillis(1)).until(() -> !here.isDegraded());
        take(keys, "key", limits);
        endOutage();

        Keyspace other = there.open(unbanning);
        eventually().until(() -> remaining(other, "key", limits) == 3);
    }
}
