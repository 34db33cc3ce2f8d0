package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.request;
import static dev.ratelimit.spring.store.Calls.run;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.AMPLE;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.shared.Instance;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.support.RedisServer;
import dev.ratelimit.spring.support.TestApp;
import io.lettuce.core.cluster.SlotHash;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** A cluster of three primaries. */
class ClusterTest {

    private static final RedisInstances instances = new RedisInstances();
    private static final List<RedisServer> nodes = new ArrayList<>();
    private static final Limits LIMITS = limits("5/day, 50/day sliding-window");

    private static Instance store;

    private final StoreOptions options = options();
    private final Keyspace keys = store.open(options);

    @BeforeAll
    static void start() {
        for (int i = 0; i < 3; i++) {
            String bus = String.valueOf(RedisServer.freePort());
            RedisServer node = instances.own(
                    RedisServer.start("cluster-enabled yes", "cluster-port " + bus, DocumentedAcl.line()));
            node.cli("cluster", "set-config-epoch", String.valueOf(i + 1));
            node.cli("cluster", "addslotsrange", String.valueOf(firstSlot(i)), String.valueOf(firstSlot(i + 1) - 1));
            nodes.forEach(known -> known.cli("cluster", "meet", "127.0.0.1", String.valueOf(node.port()), bus));
            nodes.add(node);
        }
        nodes.forEach(
                node -> eventually().until(() -> node.cli("cluster", "info").contains("cluster_state:ok")));
        store = instances.on(cluster(), AMPLE);
    }

    private static LettuceConnectionFactory cluster() {
        return new LettuceConnectionFactory(new RedisClusterConfiguration(List.of(seed())));
    }

    private static int firstSlot(int node) {
        return node * SlotHash.SLOT_COUNT / 3;
    }

    private static String seed() {
        return "127.0.0.1:" + nodes.get(0).port();
    }

    @AfterAll
    static void stop() throws Exception {
        instances.close();
    }

    private String name(String key) {
        return RedisFixture.NAMES.policy(options.policy()) + Fingerprint.of(key);
    }

    private static RedisServer holderOf(String name) {
        return nodes.stream()
                .filter(node -> !node.cli("keys", name).isEmpty())
                .findAny()
                .orElseThrow();
    }

    @Test
    void keysSpreadOverAllNodesWhateverBracesTheyHaveAndAreAllReset() {
        assertThat(successes(32, 8, thread -> allows(keys, "{same}" + thread, LIMITS)))
                .isEqualTo(32 * 5);
        String pattern = RedisFixture.NAMES.allOf(options.policy());
        assertThat(nodes).noneMatch(node -> node.cli("keys", pattern).isEmpty());

        keys.resetAll();

        assertThat(nodes).allMatch(node -> node.cli("keys", pattern).isEmpty());
    }

    @Test
    void aPerUserAndAGlobalPolicyBothCountRight() {
        try (TestApp app = TestApp.start(
                List.of(RedisApplicationTest.Api.class),
                "spring.data.redis.cluster.nodes=" + seed(),
                "ratelimit.store=redis",
                "ratelimit.redis.timeout=30s",
                "ratelimit.policies.each.paths=/**",
                "ratelimit.policies.each.key=header:X-User",
                "ratelimit.policies.each.limit=5/day",
                "ratelimit.policies.all.paths=/**",
                "ratelimit.policies.all.key=global",
                "ratelimit.policies.all.limit=12/day")) {
            List<Long> served = IntStream.range(0, 4)
                    .mapToObj(user -> successes(
                            4,
                            2,
                            thread -> app.get("/page", "X-User", "{u}" + user).statusCode() == 200))
                    .toList();

            assertThat(served).containsExactly(5L, 5L, 2L, 0L);
            var each = app.bean(RateLimiters.class).policy("each");
            assertThat(IntStream.range(0, 4)
                            .mapToObj(user -> each.decide("{u}" + user, 0).remaining()))
                    .containsExactly(0L, 0L, 3L, 5L);
        }
    }

    @Test
    void countsStayRightWhileASlotMoves() {
        Limits limits = limits("1000000/300d fixed-window, 100000/300d sliding-window");
        int slot = SlotHash.getSlot(name("first"));
        String neighbour = IntStream.iterate(0, i -> i + 1)
                .mapToObj(i -> "key" + i)
                .filter(key -> SlotHash.getSlot(name(key)) == slot)
                .findFirst()
                .orElseThrow();
        List<String> both = List.of("first", neighbour);
        both.forEach(key -> take(keys, key, limits));
        long failures = store.status.failures();
        AtomicBoolean moving = new AtomicBoolean(true);
        var traffic = CompletableFuture.supplyAsync(() -> {
            long granted = 0;
            for (int round = 0; moving.get() && round < 2000; round++) {
                granted += successes(8, 5, thread -> allows(keys, both.get(thread % 2), limits));
            }
            return granted;
        });

        RedisServer from = holderOf(name("first"));
        RedisServer to = nodes.get((nodes.indexOf(from) + 1) % 3);
        to.cli("script", "flush");
        move(String.valueOf(slot), from, to, () -> {
            long seen = remaining(keys, neighbour, limits);
            eventually().until(() -> traffic.isDone() || remaining(keys, neighbour, limits) < seen - 20);
        });
        moving.set(false);

        long granted = 2 + traffic.join();
        assertThat(both.stream()
                        .mapToLong(key -> 100_000 - remaining(keys, key, limits))
                        .sum())
                .isEqualTo(granted);
        assertThat(store.status.failures()).isEqualTo(failures);
        assertThat(holderOf(name("first"))).isSameAs(to);
    }

    /** Moves a slot one key at a time, as resharding does. */
    private static void move(String slot, RedisServer from, RedisServer to, Runnable betweenSteps) {
        String target = to.cli("cluster", "myid");
        to.cli("cluster", "setslot", slot, "importing", from.cli("cluster", "myid"));
        from.cli("cluster", "setslot", slot, "migrating", target);
        from.cli("cluster", "getkeysinslot", slot, "100").lines().forEach(key -> {
            betweenSteps.run();
            from.cli("migrate", "127.0.0.1", String.valueOf(to.port()), key, "0", "30000");
        });
        betweenSteps.run();
        to.cli("cluster", "setslot", slot, "node", target);
        nodes.forEach(node -> node.cli("cluster", "setslot", slot, "node", target));
        betweenSteps.run();
    }

    @Test
    void aNodesConnectionThatClosedWhileIdleIsNoOutage() {
        take(keys, "key", LIMITS);

        holderOf(name("key")).cli("client", "kill", "type", "normal");
        Instances.letDisconnectArrive();

        assertThat(take(keys, "key", LIMITS).decision().remaining()).isEqualTo(3);
    }

    @Test
    void aCallThatAFrozenNodeLeftUnansweredIsNotRepeatedAndHoldsUpNoLaterOne() {
        Instance impatient = instances.on(cluster(), Duration.ofMillis(1500));
        Keyspace shared = impatient.open(options);
        take(shared, "key", LIMITS);
        RedisServer node = holderOf(name("key"));

        node.freeze();
        try {
            assertThat(take(shared, "key", LIMITS).decision().storeUnavailable())
                    .isTrue();
        } finally {
            node.thaw();
        }

        eventually().until(() -> !impatient.isDegraded());
        // The node may still have run the call that it was sent.
        assertThat(take(shared, "key", LIMITS).decision().remaining()).isBetween(2L, 3L);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theKeysOfOtherNodesStaySharedWhileOneIsFrozenAndItsOwnAreChargedAfterwards(boolean byOneAddress) {
        Instance impatient =
                instances.on(byOneAddress ? RedisInstances.factory(nodes.get(0)) : cluster(), Duration.ofSeconds(1));
        Keyspace shared =
                impatient.open(new StoreOptions(options.policy(), 0, List.of(), 0, false, 0, OnStoreFailure.LOCAL));
        List<String> all = IntStream.range(0, 40).mapToObj(i -> "key" + i).toList();
        all.forEach(key -> take(shared, key, LIMITS));
        RedisServer frozen = nodes.get(1);
        String held = frozen.cli("keys", "*");
        List<String> elsewhere =
                all.stream().filter(key -> !held.contains(name(key))).toList();

        frozen.freeze();
        try {
            assertThat(all).allMatch(key -> allows(shared, key, LIMITS));
            assertThat(impatient.status.outage())
                    .startsWith("127.0.0.1:" + frozen.port())
                    .doesNotContain(";");
            assertThat(impatient.status.failures()).isEqualTo(all.size() - elsewhere.size());
            assertThat(elsewhere).map(key -> remaining(keys, key, LIMITS)).containsOnly(3L);
        } finally {
            frozen.thaw();
        }

        eventually()
                .untilAsserted(() ->
                        assertThat(all).map(key -> remaining(keys, key, LIMITS)).containsOnly(3L));
    }

    @Test
    void theDocumentedUserServesACluster() {
        var login = new RedisClusterConfiguration(List.of(seed()));
        login.setUsername("limiter");
        login.setPassword(DocumentedAcl.PASSWORD);
        Keyspace limited = instances
                .on(
                        new RedisBackend(
                                new LettuceConnectionFactory(login),
                                "ratelimit",
                                AMPLE,
                                TimeSource.system(),
                                RedisBackend.source()),
                        AMPLE,
                        TimeSource.system())
                .open(options);

        assertThat(successes(16, 8, thread -> allows(limited, "key" + thread, LIMITS)))
                .isEqualTo(16 * 5);
        limited.resetAll();

        assertThat(nodes).allMatch(node -> node.cli("keys", "ratelimit:v1:*").isEmpty());
        assertThat(nodes).flatMap(DocumentedAcl::denials).isEmpty();
    }

    @Test
    void anOutageOfOneNodeLastsUntilThatNodeIsWell() {
        take(keys, "key", LIMITS);
        RedisServer node = holderOf(name("key"));

        node.cli("config", "set", "maxmemory", "1");
        try {
            assertThat(take(keys, "key", LIMITS).decision().storeUnavailable()).isTrue();
            await().during(Duration.ofMillis(800)).until(store::isDegraded);
        } finally {
            node.cli("config", "set", "maxmemory", "0");
            eventually().until(() -> !store.isDegraded());
        }
        assertThat(take(keys, "key", LIMITS).decision().remaining()).isEqualTo(3);
    }

    @Test
    void aCallOverSeveralNodesChargesAllOfItsKeysOrNone() {
        List<String> names = IntStream.range(0, 30).mapToObj(i -> "key" + i).toList();
        Acquire[] call = names.stream()
                .map(key -> request(keys, key, Intent.TAKE, LIMITS, 1, 0))
                .toArray(Acquire[]::new);
        take(keys, "key29", LIMITS, 4);

        assertThat(run(call)).allMatch(Result::isGrant);
        assertThat(run(call)).noneMatch(Result::isGrant);

        assertThat(nodes)
                .noneMatch(node -> node.cli("keys", RedisFixture.NAMES.allOf(options.policy()))
                        .isEmpty());
        assertThat(names.subList(0, 29))
                .map(key -> remaining(keys, key, LIMITS))
                .containsOnly(4L);
    }

    @Test
    void aClusterThatWasFoundByOneAddressRecoversWhileThatNodeIsDown() {
        RedisServer seed = nodes.get(0);
        String key = IntStream.iterate(0, i -> i + 1)
                .mapToObj(i -> "key" + i)
                .filter(each -> SlotHash.getSlot(name(each)) >= firstSlot(2))
                .findFirst()
                .orElseThrow();
        Instance byAddress = instances.on(RedisInstances.factory(seed), Duration.ofSeconds(1));
        Keyspace shared = byAddress.open(options);
        nodes.get(2).cli("config", "set", "maxmemory", "1");
        try {
            assertThat(take(shared, key, LIMITS).decision().storeUnavailable()).isTrue();
            seed.freeze();
            nodes.get(2).cli("config", "set", "maxmemory", "0");

            eventually().atMost(Duration.ofSeconds(12)).until(() -> allows(shared, key, LIMITS));
        } finally {
            seed.thaw();
            nodes.get(2).cli("config", "set", "maxmemory", "0");
        }
    }
}
