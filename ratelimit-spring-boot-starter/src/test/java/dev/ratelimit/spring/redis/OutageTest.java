package dev.ratelimit.spring.redis;

import static dev.ratelimit.spring.redis.Instances.AMPLE;
import static dev.ratelimit.spring.redis.Instances.allows;
import static dev.ratelimit.spring.redis.Instances.eventually;
import static dev.ratelimit.spring.redis.Instances.factory;
import static dev.ratelimit.spring.redis.Instances.limits;
import static dev.ratelimit.spring.redis.Instances.remaining;
import static dev.ratelimit.spring.redis.Instances.successes;
import static dev.ratelimit.spring.redis.Instances.take;
import static dev.ratelimit.spring.redis.Instances.terms;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Intent;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Terms;
import dev.ratelimit.spring.store.Verdict;
import dev.ratelimit.spring.support.RedisServer;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

@ExtendWith(OutputCaptureExtension.class)
class OutageTest {

    /** Short enough to wait for, and long enough that a busy machine does not reach it by itself. */
    private static final Duration TIMEOUT = Duration.ofMillis(1500);

    private static final Limits THREE = limits("3/day");

    private final Instances instances = new Instances();
    private final RedisServer redis = instances.own(RedisServer.start());

    @AfterEach
    void stop() throws Exception {
        instances.close();
    }

    record Fault(Consumer<RedisServer> begin, Consumer<RedisServer> end) {}

    static Stream<Named<Fault>> faults() {
        return Stream.of(
                Named.of("killed", new Fault(RedisServer::kill, RedisServer::restart)),
                Named.of("frozen", new Fault(RedisServer::freeze, RedisServer::thaw)),
                Named.of(
                        "out of memory",
                        new Fault(
                                server -> server.cli("config", "set", "maxmemory", "1"),
                                server -> server.cli("config", "set", "maxmemory", "0"))),
                Named.of(
                        "read-only",
                        new Fault(
                                // Its own port, so that it follows nobody else's server.
                                server -> server.cli("replicaof", "127.0.0.1", String.valueOf(server.port())),
                                server -> server.cli("replicaof", "no", "one"))));
    }

    private static List<String> complaints(CapturedOutput log) {
        return log.getAll()
                .lines()
                .filter(line -> line.matches(".*(WARN|ERROR).*"))
                .toList();
    }

    private static Terms onFailure(OnStoreFailure rule) {
        return terms(Duration.ZERO, false, 0, rule);
    }

    @ParameterizedTest
    @MethodSource("faults")
    void eachPolicyFollowsItsRuleUntilRedisIsBack(Fault fault, CapturedOutput log) {
        RedisStore store = instances.on(factory(redis), TIMEOUT);
        Budgets local = store.open(onFailure(OnStoreFailure.LOCAL));
        Budgets allow = store.open(onFailure(OnStoreFailure.ALLOW));
        Terms denying = onFailure(OnStoreFailure.DENY);
        Budgets deny = store.open(denying);
        List<Budgets> all = List.of(local, allow, deny);
        all.forEach(budgets -> successes(1, 4, thread -> allows(budgets, "spent", THREE)));
        Verdict held = take(local, "held", THREE);
        AtomicInteger calls = new AtomicInteger();
        store.status.callListeners.add(nanos -> calls.incrementAndGet());

        fault.begin.accept(redis);

        assertThat(successes(16, 2, thread -> allows(local, "new", THREE))).isEqualTo(3);
        assertThat(successes(16, 2, thread -> allows(allow, "new", THREE))).isEqualTo(32);
        assertThat(take(deny, "new", THREE).storeUnavailable()).isTrue();
        assertThat(all).map(budgets -> take(budgets, "spent", THREE)).allSatisfy(verdict -> {
            assertThat(verdict.decision().retryAfter()).isGreaterThan(Duration.ofHours(7));
            assertThat(verdict.storeUnavailable()).isFalse();
        });
        assertThat(allow.tryTake("new", THREE, 4, 0)).isEqualTo(Long.MAX_VALUE);
        held.giveBack();
        assertThatThrownBy(store::read).hasMessage("Redis is out of reach");
        assertThat(calls).as("calls that anybody waited for").hasValueLessThanOrEqualTo(1);
        await().during(Duration.ofMillis(600)).until(store.status::isDegraded);

        fault.end.accept(redis);

        eventually().until(() -> allows(deny, "after", THREE));
        assertThat(remaining(instances.on(redis).open(denying), "after", THREE)).isEqualTo(2);
        assertThat(log.getAll()).containsOnlyOnce("Redis is out of reach").containsOnlyOnce("Redis is back");
        assertThat(complaints(log)).hasSize(1);
    }

    @Test
    void aRefusalIsKeptThroughAnOutageBeyondItsRecheck() {
        RedisStore store = instances.on(redis);
        Budgets budgets = store.open(onFailure(OnStoreFailure.ALLOW));
        successes(1, 4, thread -> allows(budgets, "key", THREE));

        redis.kill();

        eventually().until(() -> !allows(budgets, "key", THREE) && store.status.failures.sum() > 0);
        assertThat(budgets.tryTake("key", THREE, 2, 0)).isPositive();
    }

    @Test
    void anApplicationStartsWhileRedisIsDownAndLogsItOnce(CapturedOutput log) {
        redis.kill();
        RedisStore store = instances.on(factory(redis), TIMEOUT);
        Terms terms = onFailure(OnStoreFailure.LOCAL);
        Budgets budgets = store.open(terms);
        assertThat(successes(1, 5, thread -> allows(budgets, "key", THREE))).isEqualTo(3);
        // Long enough for the timers of failed attempts to run out.
        await().during(Duration.ofMillis(2500)).until(store.status::isDegraded);
        assertThat(complaints(log)).singleElement().asString().contains("Connection refused");

        redis.restart();

        eventually().until(() -> !store.status.isDegraded());
        take(budgets, "key", THREE);
        assertThat(remaining(instances.on(redis).open(terms), "key", THREE)).isEqualTo(2);
    }

    @Test
    void aReplyThatIsLostAfterTheScriptRanIsNotChargedAgain() throws IOException {
        Relay relay = instances.own(new Relay(redis.port()));
        RedisStore store = instances.on(new LettuceConnectionFactory("127.0.0.1", relay.port()), AMPLE);
        Budgets budgets = store.open(terms());
        take(budgets, "key", THREE);

        relay.loseNextReply();
        assertThat(take(budgets, "key", THREE).storeUnavailable()).isTrue();

        eventually().until(() -> !store.status.isDegraded());
        assertThat(remaining(budgets, "key", THREE)).isOne();
    }

    @Test
    void aResetDuringAnOutageTakesEffectAfterIt() {
        RedisStore store = instances.on(redis);
        Budgets budgets = store.open(terms());
        successes(1, 4, thread -> allows(budgets, "key", THREE));
        redis.cli("config", "set", "maxmemory", "1");
        assertThat(take(budgets, "other", THREE).storeUnavailable()).isTrue();

        budgets.reset("key");
        redis.cli("config", "set", "maxmemory", "0");

        eventually().until(() -> remaining(budgets, "key", THREE) == 3);
    }

    @Test
    void theQueueInFrontOfAFrozenRedisIsBounded() {
        RedisStore store = instances.on(redis);
        Ledger ledger = store.ledger(terms());
        Answer grant = ledger.ask("key", new Question(THREE, 1, 0, Intent.TAKE), 0);
        redis.freeze();

        var outcomes = Stream.generate(() -> ledger.settle("key", grant, 0))
                .limit(10_101)
                .toList();

        assertThat(outcomes)
                .filteredOn(outcome -> outcome.isCompletedExceptionally())
                .hasSize(100);
        redis.thaw();
        eventually().until(() -> outcomes.stream().allMatch(outcome -> outcome.isDone()));
    }
}
