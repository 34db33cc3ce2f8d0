package dev.ratelimit.spring.store.jdbc;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.AMPLE;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Calls;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.shared.Instance;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.store.shared.StoppedSharedStore;
import dev.ratelimit.spring.store.shared.StoreFixture;
import dev.ratelimit.spring.store.shared.StoreKind;
import dev.ratelimit.spring.support.DatabaseServer;
import dev.ratelimit.spring.support.Relay;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;

/** What rows, locks and commits mean for the limits. */
class JdbcTest {

    private static final Limits TEN = limits("10/300d");

    private final Instances instances = new Instances();
    private final StoreOptions options = options();

    @AfterEach
    void stop() throws Exception {
        instances.close();
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void everyAdmittedCallIsStillCountedAfterTheDatabaseIsKilled(StoreKind kind) {
        StoreFixture database = instances.own(kind.open());
        Limits limits = limits("10000/300d sliding-window");
        Instance instance = instances.on(kind, database.address(), AMPLE);
        Keyspace keys = instance.open(options);
        AtomicLong admitted = new AtomicLong();
        var traffic = CompletableFuture.runAsync(() -> successes(8, 1, thread -> {
            while (allows(keys, "key", limits)) {
                admitted.incrementAndGet();
            }
            return true;
        }));
        eventually().until(() -> admitted.get() > 300);

        try {
            database.server().kill();
            traffic.join();
            instance.close();
        } finally {
            database.server().restart();
        }

        // Each thread may have had a call committed whose answer it never got.
        assertThat(10_000
                        - remaining(
                                instances.on(kind, database.address(), AMPLE).open(options), "key", limits))
                .isBetween(admitted.get(), admitted.get() + 8);
    }

    @ParameterizedTest
    @EnumSource(names = {"H2", "POSTGRESQL", "MARIADB"})
    void rowsAreDeletedOnceTheyHaveRecoveredAndNoSooner(StoreKind kind) {
        StoppedSharedStore stopped = instances.own(new StoppedSharedStore(kind.open()));
        Keyspace keys = stopped.store.open(options);
        IntStream.range(0, 450)
                .mapToObj(i -> Call.of(Calls.request(keys, "brief" + i, Acquire.Intent.TAKE, limits("1/h"), 1, 0))
                        .execute())
                .toList()
                .forEach(CompletableFuture::join);
        take(keys, "lasting", TEN);
        Call.of(keys.block(keys.id("blocked"), Duration.ofDays(1).toNanos())).await();
        stopped.store.shared.setOverride("api", "5/s");

        stopped.advance(Duration.ofMinutes(59));
        stopped.store.backend.deleteRecovered();
        assertThat(stopped.fixture.names()).hasSize(453);

        stopped.advance(Duration.ofMinutes(4));
        stopped.store.backend.deleteRecovered();
        assertThat(stopped.fixture.names()).hasSize(3);
        assertThat(remaining(keys, "lasting", TEN)).isEqualTo(9);
        assertThat(allows(keys, "blocked", TEN)).isFalse();
        assertThat(stopped.store.shared.overrides()).containsEntry("api", "5/s");
    }

    @ParameterizedTest
    @EnumSource(names = {"H2", "POSTGRESQL", "MARIADB"})
    void instancesThatRaceForManyNewRowsInOppositeOrdersLoseNoCall(StoreKind kind) {
        StoreFixture database = instances.own(kind.open());
        List<Instance> all = Stream.generate(() -> instances.on(kind, database.address(), AMPLE))
                .limit(3)
                .toList();
        List<Keyspace> keys =
                all.stream().map(instance -> instance.open(options)).toList();
        AtomicInteger calls = new AtomicInteger();

        long granted = successes(24, 40, thread -> {
            int call = calls.getAndIncrement();
            int key = call / 120 * 10 + (thread % 2 == 0 ? call % 10 : 9 - call % 10);
            return allows(keys.get(thread % 3), "key" + key, limits("1000/300d"));
        });

        assertThat(granted).isEqualTo(960);
        assertThat(IntStream.range(0, 80)
                        .mapToLong(key -> 1000 - remaining(keys.get(0), "key" + key, limits("1000/300d")))
                        .sum())
                .isEqualTo(960);
        assertThat(all).allMatch(instance -> instance.status.failures() == 0);
    }

    /** To the database, an instance whose commit never arrives is one that has frozen with its rows locked. */
    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void anInstanceThatFreezesWithARowLockedHoldsTheOthersUpOnlyBriefly(StoreKind kind) {
        StoreFixture database = instances.own(kind.openForFaults());
        Relay relay = instances.own(StoreKind.relayTo(database.address()));
        Duration timeout = Duration.ofSeconds(1);
        Keyspace other = instances.on(kind, database.address(), AMPLE).open(options);
        take(other, "key", TEN);
        Instance frozen = instances.on(kind, StoreKind.through(relay, database.address()), timeout);
        relay.become(Relay.State.LOSING_REQUESTS, database.writeTo(Fingerprint.PREFIX));
        var unused = Call.of(Calls.request(frozen.open(options), "key", Acquire.Intent.TAKE, TEN, 1, 0))
                .execute();
        eventually().until(relay::hasLost);

        assertThat(take(other, "key", TEN).decision().remaining()).isEqualTo(8);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void aConnectionThatWasClosedWhileIdleIsNoOutage(StoreKind kind) {
        StoreFixture database = instances.own(kind.open());
        Relay relay = instances.own(StoreKind.relayTo(database.address()));
        Instance instance = instances.on(kind, StoreKind.through(relay, database.address()), AMPLE);
        Keyspace keys = instance.open(options);
        take(keys, "key", TEN);

        relay.become(Relay.State.DOWN);
        relay.become(Relay.State.WORKING);

        assertThat(take(keys, "key", TEN).decision().remaining()).isEqualTo(8);
        assertThat(instance.status.failures()).isZero();
    }

    @Test
    void aResetOfAllKeysEndsAlthoughTheyAreUsedAgainMeanwhile() {
        StoreFixture database = instances.own(StoreKind.H2.open());
        Instance instance = instances.on(StoreKind.H2, database.address(), AMPLE);
        Keyspace keys = instance.open(options);
        var deletion = instance.backend.deletion(options.policy());

        int rounds = 0;
        do {
            IntStream.range(0, 450).forEach(i -> take(keys, "key" + i, TEN));
        } while (deletion.get().join() && ++rounds < 5);

        assertThat(rounds).isEqualTo(2);
    }

    @Test
    void aRowThatSomebodyKeepsLockedStrandsNoConnectionInTheDatabase() throws SQLException {
        StoreFixture database = instances.own(StoreKind.POSTGRESQL.open());
        Keyspace keys = instances
                .on(StoreKind.POSTGRESQL, database.address(), Duration.ofMillis(100))
                .open(options);
        take(instances.on(StoreKind.POSTGRESQL, database.address(), AMPLE).open(options), "key", TEN);

        try (Connection operator =
                DriverManager.getConnection(database.address(), DatabaseServer.USER, DatabaseServer.PASSWORD)) {
            operator.setAutoCommit(false);
            JdbcTemplate sql = new JdbcTemplate(new SingleConnectionDataSource(operator, true));
            sql.update("UPDATE rate_limits SET expires_at = expires_at WHERE id LIKE '%sha256=%'");
            Callable<Integer> waiting = () -> sql.queryForObject(
                    "SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))", Integer.class);

            eventually().until(() -> !allows(keys, "key", TEN) && waiting.call() > 0);
            eventually().until(() -> waiting.call() == 0);
        }
    }
}
