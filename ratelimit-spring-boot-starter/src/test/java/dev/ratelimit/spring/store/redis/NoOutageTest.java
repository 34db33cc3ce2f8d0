package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.refund;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.request;
import static dev.ratelimit.spring.store.Calls.run;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.redis.RedisInstances.factory;
import static dev.ratelimit.spring.store.shared.Instances.AMPLE;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.shared.Instance;
import dev.ratelimit.spring.support.ChildJvm;
import dev.ratelimit.spring.support.RedisServer;
import dev.ratelimit.spring.support.Relay;
import java.time.Duration;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** What may look like an outage and is none. */
@ExtendWith(OutputCaptureExtension.class)
class NoOutageTest {

    private static final Duration DEFAULT_TIMEOUT = Duration.ofMillis(250);
    private static final Limits TEN = limits("10/day");

    private final RedisInstances instances = new RedisInstances();

    @AfterEach
    void stop() throws Exception {
        instances.close();
    }

    /** Has itself stopped five times while it is busy, and prints what came of that. */
    static final class PausedApplication {

        public static void main(String[] port) throws Exception {
            try (RedisInstances own = new RedisInstances()) {
                var factory = new LettuceConnectionFactory("127.0.0.1", Integer.parseInt(port[0]));
                Instance elsewhere = own.on(factory, AMPLE);
                StoreOptions quota = options(Duration.ZERO, false, 0, OnStoreFailure.LOCAL);
                Keyspace spentElsewhere = elsewhere.open(quota);
                Instance store = own.on(factory, DEFAULT_TIMEOUT);
                Keyspace keys = store.open(quota);
                Keyspace logins = store.open(options(Duration.ofHours(1), true, 0, OnStoreFailure.LOCAL));
                Limits five = limits("5/15m sliding-window");
                String pause = "sleep 0.2; kill -STOP %1$d; sleep 0.4; kill -CONT %1$d; "
                        .formatted(ProcessHandle.current().pid());
                Process pauses = new ProcessBuilder("sh", "-c", pause.repeat(5)).start();
                long wrong = successes(5, 100_000, thread -> {
                    if (!pauses.isAlive()) {
                        return false;
                    }
                    String key = UUID.randomUUID().toString();
                    take(spentElsewhere, key, TEN, 10);
                    Result login = take(logins, "address", five);
                    if (login.isGrant()) {
                        refund(login);
                    }
                    return allows(keys, key, TEN) || login.status() == Result.Status.REFUSED;
                });
                System.out.printf("wrong=%d failures=%d pauses=%d%n", wrong, store.status.failures(), pauses.waitFor());
            }
        }
    }

    @Test
    void aPauseOfTheApplicationGivesNoAllowanceAndBansNobody() throws Exception {
        RedisServer redis = instances.own(RedisServer.start());
        // The delay keeps calls under way whenever the application is stopped.
        Relay relay = instances.own(new Relay(redis.port(), Duration.ofMillis(10)));

        assertThat(ChildJvm.run(PausedApplication.class, String.valueOf(relay.port())))
                .contains("wrong=0 failures=0 pauses=0")
                .doesNotContain("out of reach");
    }

    @Test
    void aSlowLinkWithinTheTimeoutIsNoneEvenIfRedisHasLostTheScript() {
        RedisServer redis = instances.own(RedisServer.start());
        Relay relay = instances.own(new Relay(redis.port(), Duration.ofMillis(140)));
        Instance store = instances.on(new LettuceConnectionFactory("127.0.0.1", relay.port()), DEFAULT_TIMEOUT);
        Keyspace keys = store.open(options());
        redis.cli("script", "flush");

        assertThat(successes(4, 8, thread -> allows(keys, "key" + thread, TEN))).isEqualTo(32);
        assertThat(store.status.failures()).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"set %s text", "rpush %s item", "hset %s state short"})
    void aKeyThatCannotBeReadHarmsNoOtherAndWorksAgain(String command, CapturedOutput log) {
        RedisServer redis = instances.own(RedisServer.start());
        Instance store = instances.on(redis);
        Keyspace keys = store.open(options());
        String name = RedisFixture.NAMES.policy(keys.options.policy()) + Fingerprint.of("key0");
        redis.cli(command.formatted(name).split(" ", -1));

        assertThat(successes(8, 15, thread -> allows(keys, "key" + thread, TEN)))
                .isEqualTo(80);

        assertThat(store.status.failures()).isZero();
        assertThat(log.getAll()).containsOnlyOnce("could not be read").contains(name);
    }

    @Test
    void liveChangesOfAnotherTypeLeaveTheLimitsShared() {
        RedisServer redis = instances.own(RedisServer.start());
        Instance store = instances.on(redis);
        redis.cli("set", RedisFixture.NAMES.overrides(), "text");

        assertThatThrownBy(store.shared::overrides).hasStackTraceContaining("WRONGTYPE");

        assertThat(store.isDegraded()).isFalse();
    }

    @Test
    void aShardedRedisBehindOneAddressIsExact() {
        RedisServer redis =
                instances.own(RedisServer.start("cluster-enabled yes", "cluster-port " + RedisServer.freePort()));
        redis.cli("cluster", "addslotsrange", "0", "16383");
        eventually().until(() -> redis.cli("cluster", "info").contains("cluster_state:ok"));
        // As at the services whose proxy hides the cluster.
        redis.cli("acl", "setuser", "default", "-cluster|nodes");
        Instance store = instances.on(redis);
        Keyspace each = store.open(options());
        Keyspace all = store.open(options());
        Limits hundred = limits("100/day");
        Limits roomy = limits("10000/300d");

        assertThat(successes(
                        16,
                        200,
                        thread -> run(
                                        request(each, "key" + thread, Intent.TAKE, hundred, 1, 0),
                                        request(all, "all", Intent.TAKE, roomy, 1, 0))
                                .get(0)
                                .isGrant()))
                .isEqualTo(1600);

        assertThat(remaining(all, "all", roomy)).isEqualTo(8400);
        each.resetAll();
        assertThat(redis.cli("dbsize")).isEqualTo("1");
        assertThat(store.status.failures()).isZero();
    }
}
