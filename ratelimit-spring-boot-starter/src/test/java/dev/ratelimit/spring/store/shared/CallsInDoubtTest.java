package dev.ratelimit.spring.store.shared;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.keep;
import static dev.ratelimit.spring.store.Calls.lone;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.request;
import static dev.ratelimit.spring.store.Calls.settle;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Calls;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.support.Relay;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Calls that were under way when the store or the connection failed. */
@ParameterizedClass
@MethodSource("stores")
class CallsInDoubtTest {

    private static final Duration TIMEOUT = Duration.ofMillis(400);
    private static final Limits TEN = limits("10/day");

    private final Instances instances = new Instances();
    private final StoreKind kind;
    private final StoreFixture fixture;
    private final Relay relay;
    private final Instance store;

    CallsInDoubtTest(StoreKind kind) {
        this.kind = kind;
        fixture = instances.own(kind.openForFaults());
        relay = instances.own(StoreKind.relayTo(fixture.address()));
        store = instances.on(kind, StoreKind.through(relay, fixture.address()), TIMEOUT);
    }

    static Stream<StoreKind> stores() {
        return StoreKind.withFaultProfile(List.of(StoreKind.REDIS), StoreKind.MARIADB, StoreKind.MEMCACHED);
    }

    @AfterEach
    void stop() throws Exception {
        fixture.server().thaw();
        instances.close();
    }

    private Keyspace open(boolean hasHolds, OnStoreFailure rule) {
        return store.open(options(Duration.ZERO, hasHolds, 0, rule));
    }

    private void loseReplyToNextWrite() {
        relay.become(Relay.State.CUTTING_A_REPLY, fixture.writeTo(Fingerprint.PREFIX));
    }

    private void assertStoreComesTo(Keyspace keys, Limits limits, long remaining) {
        Acquire look = request(
                instances.on(kind, fixture.address(), Instances.AMPLE).open(keys.options),
                "key",
                Intent.PEEK,
                limits,
                0,
                0);
        // Well before a hold would lapse by itself.
        eventually()
                .atMost(SharedStore.HOLD_LIFE.dividedBy(2))
                .during(Duration.ofMillis(300))
                .untilAsserted(() -> {
                    assertThat(store.isDegraded()).isFalse();
                    assertThat(lone(look).held()).isZero();
                    assertThat(lone(look).decision().remaining()).isEqualTo(remaining);
                });
    }

    @Test
    void aKeyGetsWhatItHadLeftAndNoMoreHoweverOftenTheStoreFreezes() {
        Limits limits = limits("1000/day");
        Keyspace keys = open(false, OnStoreFailure.LOCAL);
        take(keys, "key", limits, 499);

        long admitted = 0;
        for (int round = 0; round < 4; round++) {
            fixture.server().freeze();
            admitted += successes(8, 10, thread -> allows(keys, "key", limits));
            // Every other time, the store finds the calls in its socket too late to run them.
            await().pollDelay(TIMEOUT.multipliedBy(round % 2 * 2L)).until(store::isDegraded);
            fixture.server().thaw();
            eventually().until(() -> !store.isDegraded());
            admitted += successes(8, 10, thread -> allows(keys, "key", limits));
        }

        assertThat(admitted).isEqualTo(501);
        assertStoreComesTo(keys, limits("2000/day"), 1000);
    }

    @Test
    void oneMoreGuessIsCheckedAfterFourWrongPasswordsARightOneAndAFreeze() {
        Limits limits = limits("5/15m sliding-window");
        Keyspace logins = open(true, OnStoreFailure.LOCAL);
        IntStream.of(1, 1, 1, 1, 0).forEach(counts -> settle(take(logins, "key", limits), counts));

        fixture.server().freeze();
        List<Result> guesses = Stream.generate(() -> take(logins, "key", limits))
                .limit(9)
                .filter(Result::isGrant)
                .peek(Calls::keep)
                .toList();
        fixture.server().thaw();

        assertThat(guesses).hasSize(1);
        assertStoreComesTo(logins, limits("9/15m sliding-window"), 4);
    }

    @ParameterizedTest
    @CsvSource({"LOCAL, 7", "DENY, 10", "ALLOW, 10"})
    void aLateGrantIsKeptOnlyIfTheRequestWasCountedHere(OnStoreFailure rule, long left) {
        Keyspace keys = open(false, rule);
        relay.become(Relay.State.DELAYING_REPLIES, fixture.writeTo(Fingerprint.PREFIX));

        take(keys, "key", TEN, 3);
        relay.become(Relay.State.WORKING);

        assertStoreComesTo(keys, TEN, left);
    }

    @ParameterizedTest
    @CsvSource({"LOCAL, 9", "DENY, 10"})
    void aHoldWhoseReplyWasLostIsReleased(OnStoreFailure rule, long left) {
        Keyspace logins = open(true, rule);
        loseReplyToNextWrite();

        Result result = take(logins, "key", TEN);
        if (result.isGrant()) {
            keep(result);
        }

        assertStoreComesTo(logins, TEN, left);
    }

    @Test
    void aChargeWhoseReplyWasLostIsSentAgainAndCountsOnce() {
        Keyspace keys = open(false, OnStoreFailure.LOCAL);
        fixture.beginOutage();
        take(keys, "key", TEN, 4);
        long before = store.roundTrips();

        loseReplyToNextWrite();
        fixture.endOutage();

        eventually().until(() -> store.roundTrips() >= before + 2 && relay.hasLost());
        assertStoreComesTo(keys, TEN, 6);
    }

    @Test
    void whatIsStillOwedIsDeliveredAtShutdown() {
        Keyspace keys = open(false, OnStoreFailure.LOCAL);
        fixture.beginOutage();
        take(keys, "key", TEN, 4);
        fixture.endOutage();
        eventually().pollInterval(Duration.ofMillis(1)).until(() -> !store.isDegraded());

        store.close();

        assertStoreComesTo(keys, TEN, 6);
    }

    @Test
    void aWarningInALateAnswerIsToldOnceWithTheNext() {
        Acquire watched = crossLate();

        assertThat(List.of(lone(watched), lone(watched)))
                .map(result -> result.notes().crossed())
                .containsExactly(true, false);
    }

    @ParameterizedTest
    @CsvSource({"true", "false"})
    void aWarningInALateAnswerEndsWithAReset(boolean ofAllKeys) {
        Acquire watched = crossLate();
        Keyspace keys = watched.keyspace();

        if (ofAllKeys) {
            keys.resetAll();
        } else {
            Call.of(new Change.Reset(keys, watched.key())).await();
        }

        Result first = lone(watched.plus(-2));
        assertThat(first.decision().remaining()).isEqualTo(9);
        assertThat(first.notes().crossed()).isFalse();
    }

    /** Returns a request that has crossed {@code warn-at} in an answer that came too late. */
    private Acquire crossLate() {
        Keyspace keys = store.open(new StoreOptions("warning", 0, List.of(), 3000, false, 0, OnStoreFailure.LOCAL));
        Acquire watched = new Acquire(keys, keys.id("key"), Intent.TAKE, TEN, 3, 0, 0, 0, 0, 3000);
        relay.become(Relay.State.DELAYING_REPLIES, fixture.writeTo(Fingerprint.PREFIX));

        assertThat(lone(watched).notes().crossed()).isFalse();
        relay.become(Relay.State.WORKING);
        assertStoreComesTo(keys, TEN, 7);
        return watched;
    }
}
