package dev.ratelimit.spring.store.shared;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.keep;
import static dev.ratelimit.spring.store.Calls.lone;
import static dev.ratelimit.spring.store.Calls.refund;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.request;
import static dev.ratelimit.spring.store.Calls.reset;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.AMPLE;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.support.Relay;
import dev.ratelimit.spring.support.ServerProcess;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

@ExtendWith(OutputCaptureExtension.class)
@ParameterizedClass
@MethodSource("stores")
public class OutageTest {

    /** Short enough to wait for, and long enough that a busy machine does not reach it by itself. */
    public static final Duration TIMEOUT = Duration.ofMillis(1500);

    private static final Limits THREE = limits("3/day");

    private final Instances instances = new Instances();
    private final StoreKind kind;
    private final StoreFixture fixture;
    private final ServerProcess server;
    private boolean isKilled;

    OutageTest(StoreKind kind) {
        this.kind = kind;
        fixture = instances.own(kind.openForFaults());
        server = fixture.server();
    }

    static Stream<StoreKind> stores() {
        return StoreKind.withFaultProfile(List.of(StoreKind.REDIS), StoreKind.POSTGRESQL, StoreKind.MEMCACHED);
    }

    @AfterEach
    void stop() throws Exception {
        server.thaw();
        if (isKilled) {
            restart();
        }
        instances.close();
    }

    private void kill() {
        isKilled = true;
        server.kill();
    }

    private void restart() {
        isKilled = false;
        server.restart();
    }

    private Instance instance(Duration timeout) {
        return instances.on(kind, fixture.address(), timeout);
    }

    private static List<String> complaints(CapturedOutput log) {
        return log.getAll()
                .lines()
                .filter(line -> line.matches(".*(WARN|ERROR).*"))
                .toList();
    }

    private static StoreOptions onFailure(OnStoreFailure rule) {
        return options(Duration.ZERO, false, 0, rule);
    }

    @Test
    void eachPolicyFollowsItsRuleUntilAKilledStoreIsBack(CapturedOutput log) {
        assertEachPolicyFollowsItsRule(instance(TIMEOUT), () -> instance(AMPLE), this::kill, this::restart, log);
    }

    @Test
    void eachPolicyFollowsItsRuleUntilAFrozenStoreIsBack(CapturedOutput log) {
        assertEachPolicyFollowsItsRule(instance(TIMEOUT), () -> instance(AMPLE), server::freeze, server::thaw, log);
    }

    public static void assertEachPolicyFollowsItsRule(
            Instance store, Supplier<Instance> another, Runnable begin, Runnable end, CapturedOutput log) {
        Keyspace local = store.open(onFailure(OnStoreFailure.LOCAL));
        Keyspace allow = store.open(onFailure(OnStoreFailure.ALLOW));
        StoreOptions denying = onFailure(OnStoreFailure.DENY);
        Keyspace deny = store.open(denying);
        List<Keyspace> all = List.of(local, allow, deny);
        all.forEach(keys -> successes(1, 4, thread -> allows(keys, "spent", THREE)));
        Result held = take(local, "held", THREE);
        AtomicInteger calls = new AtomicInteger();
        store.status.onCall(nanos -> calls.incrementAndGet());

        begin.run();

        assertThat(successes(16, 2, thread -> allows(local, "new", THREE))).isEqualTo(3);
        int underWay = calls.get();
        assertThat(underWay).as("at most one call for each thread").isLessThanOrEqualTo(16);
        assertThat(successes(16, 2, thread -> allows(allow, "new", THREE))).isEqualTo(32);
        assertThat(take(deny, "new", THREE).decision().storeUnavailable()).isTrue();
        assertThat(all).map(keys -> take(keys, "spent", THREE)).allSatisfy(result -> {
            assertThat(result.decision().retryAfter()).isGreaterThan(Duration.ofHours(7));
            assertThat(result.decision().storeUnavailable()).isFalse();
        });
        assertThat(take(allow, "new", THREE, 4).decision().retryable()).isFalse();
        refund(held);
        assertThatThrownBy(store.shared::overrides).hasMessageContaining("is out of reach");
        assertThat(calls).as("calls that anybody waited for").hasValue(underWay);
        await().during(Duration.ofMillis(600)).until(store::isDegraded);

        end.run();

        eventually().until(() -> allows(deny, "after", THREE));
        assertThat(remaining(another.get().open(denying), "after", THREE)).isEqualTo(2);
        assertThat(log.getAll()).containsOnlyOnce(" is out of reach").containsOnlyOnce(" is back, and");
        assertThat(complaints(log)).hasSize(1);
    }

    @Test
    void aRefusalIsKeptThroughAnOutageBeyondItsRecheck() {
        Instance store = instance(AMPLE);
        Keyspace keys = store.open(onFailure(OnStoreFailure.ALLOW));
        successes(1, 4, thread -> allows(keys, "key", THREE));

        kill();

        eventually().until(() -> !allows(keys, "key", THREE) && store.status.failures() > 0);
        assertThat(take(keys, "key", THREE, 2).decision().retryAfter()).isPositive();
    }

    @Test
    void anApplicationStartsWhileTheStoreIsDownAndLogsItOnce(CapturedOutput log) {
        kill();
        Instance store = instance(TIMEOUT);
        StoreOptions options = onFailure(OnStoreFailure.LOCAL);
        Keyspace keys = store.open(options);
        assertThat(successes(1, 5, thread -> allows(keys, "key", THREE))).isEqualTo(3);
        // Long enough for the timers of failed attempts to run out.
        await().during(Duration.ofMillis(2500)).until(store::isDegraded);
        assertThat(complaints(log)).singleElement().asString().containsAnyOf("Connection refused", "No connection to");

        restart();

        eventually().until(() -> !store.isDegraded());
        assertThat(allows(keys, "key", THREE)).isFalse();
        assertThat(remaining(instance(AMPLE).open(options), "key", THREE)).isZero();
    }

    @Test
    void aReplyThatIsLostAfterItsCallRanIsNotChargedAgain() {
        Relay relay = instances.own(StoreKind.relayTo(fixture.address()));
        Instance store = instances.on(kind, StoreKind.through(relay, fixture.address()), AMPLE);
        Keyspace keys = store.open(options());
        take(keys, "key", THREE);

        relay.become(Relay.State.CUTTING_A_REPLY, fixture.writeTo(Fingerprint.PREFIX));
        assertThat(take(keys, "key", THREE).decision().storeUnavailable()).isTrue();

        eventually().until(() -> !store.isDegraded());
        assertThat(remaining(keys, "key", THREE)).isOne();
    }

    @Test
    void aResetDuringAnOutageTakesEffectAfterIt() {
        Instance store = instance(AMPLE);
        Keyspace keys = store.open(options());
        successes(1, 4, thread -> allows(keys, "key", THREE));
        fixture.beginOutage();
        assertThat(take(keys, "other", THREE).decision().storeUnavailable()).isTrue();

        reset(keys, "key");
        fixture.endOutage();

        eventually().until(() -> remaining(keys, "key", THREE) == 3);
    }

    @Test
    void severalHoldsOnOneKeyCanBeSettledTogetherDuringAnOutage() {
        Keyspace keys = instance(AMPLE).open(options(Duration.ZERO, true, 0, OnStoreFailure.LOCAL));
        List<Change.Settle> releases = Stream.of("key", "key", "other")
                .map(key -> new Change.Settle(take(keys, key, THREE), 0))
                .toList();
        kill();

        assertThat(Call.settling(releases).await())
                .map(result -> result.decision().remaining())
                .containsExactly(3L, 3L, 3L);
    }

    @Test
    void aSettlementDuringAnOutageCountsHereAtOnceAndInTheStoreAfterIt() {
        Instance store = instance(AMPLE);
        StoreOptions options = options(Duration.ZERO, true, 0, OnStoreFailure.LOCAL);
        Keyspace keys = store.open(options);
        Result failed = take(keys, "key", THREE);
        Result succeeded = take(keys, "key", THREE);
        fixture.beginOutage();
        take(keys, "other", THREE);
        assertThat(store.isDegraded()).isTrue();

        keep(failed);
        refund(succeeded);

        assertThat(remaining(keys, "key", THREE)).isEqualTo(2);
        fixture.endOutage();
        Acquire look = request(instance(AMPLE).open(options), "key", Intent.PEEK, THREE, 0, 0);
        // Well before the holds would lapse by themselves.
        eventually()
                .atMost(SharedStore.HOLD_LIFE.dividedBy(2))
                .until(() -> lone(look).held() == 0);
        assertThat(lone(look).decision().remaining()).isEqualTo(2);
    }

    @Test
    void theQueueInFrontOfAFrozenStoreIsBounded() {
        Call call = Call.of(request(instance(AMPLE).open(options()), "key", Intent.TAKE, THREE, 1, 0));
        server.freeze();

        var outcomes = Stream.generate(call::execute).limit(10_200).toList();

        // 10,000 wait, behind up to 65 that are under way.
        assertThat(outcomes)
                .filteredOn(outcome -> outcome.isDone())
                .hasSizeBetween(200 - 65, 200 - 1)
                .allMatch(outcome -> outcome.join().get(0).decision().storeUnavailable());
        server.thaw();
        eventually().until(() -> outcomes.stream().allMatch(outcome -> outcome.isDone()));
    }
}
