package dev.ratelimit.spring.store.shared;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.StoreOptions;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneOffset;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The stores that have a clock of their own count by it, whatever an instance's says. */
@ParameterizedClass
@EnumSource(
        value = StoreKind.class,
        names = {"REDIS", "H2", "POSTGRESQL", "MARIADB"})
class StoreClockTest {

    private static final Duration BAN = Duration.ofHours(1);

    private final StoreKind kind;
    private final StoppedSharedStore stopped;

    StoreClockTest(StoreKind kind) {
        this.kind = kind;
        stopped = new StoppedSharedStore(kind.open());
    }

    @AfterEach
    void stop() throws Exception {
        stopped.close();
    }

    private void endOutage(Instance instance) {
        stopped.fixture.endOutage();
        eventually().until(() -> !instance.isDegraded() && !stopped.store.isDegraded());
        Housekeeping.catchUp(instance.shared);
    }

    @Test
    void anInstanceWhoseClockIsInAnotherYearCountsInTheStoresMonth() {
        Limits limits = limits("2/month");
        StoreOptions options = options();
        String address = stopped.fixture.address();
        TimeSource wrong =
                () -> TimeSource.system().epochNanos() - Duration.ofDays(400).toNanos();
        Backend backend = kind.connect(address, StoreFixture.PREFIX, Instances.AMPLE, wrong);
        Keyspace one = stopped.instances.on(kind, address, Instances.AMPLE).open(options);
        var decision = take(
                        stopped.instances.on(backend, Instances.AMPLE, wrong).open(options), "key", limits)
                .decision();

        LocalDate today = LocalDate.ofInstant(Instant.ofEpochSecond(0, decision.epochNanos()), ZoneOffset.UTC);
        assertThat(today).isAfter(LocalDate.now(ZoneOffset.UTC).minusDays(2));
        assertThat(Instant.ofEpochSecond(0, decision.epochNanos()).plus(decision.resetAfter()))
                .isEqualTo(today.withDayOfMonth(1)
                        .plusMonths(1)
                        .atStartOfDay(ZoneOffset.UTC)
                        .toInstant());
        assertThat(remaining(one, "key", limits)).isOne();
    }

    @ParameterizedTest
    @EnumSource
    void aClockThatStepsBackHandsOutNothing(Algorithm algorithm) {
        Limits limits = limits("3/min " + algorithm);
        Keyspace one = stopped.store.open(options());
        take(one, "key", limits, 3);

        stopped.fixture.setClock(stopped.time.epochNanos() - ofMinutes(5).toNanos());

        assertThat(take(one, "key", limits).decision().retryAfter())
                .isBetween(Duration.ofSeconds(20), Duration.ofSeconds(80));
    }

    @Test
    void windowsTurnOnTheStoresClockInAnOutageWhateverTheInstancesSays() {
        Limits limits = limits("5/day fixed-window");
        StoreOptions unbanning = options(Duration.ZERO, false, 0, OnStoreFailure.LOCAL);
        long behind = Duration.ofHours(30).toNanos();
        Instance wrong = stopped.anotherInstance(() -> stopped.time.epochNanos() - behind);
        Keyspace keys = wrong.open(unbanning);
        take(keys, "key", limits, 5);

        stopped.fixture.beginOutage();
        stopped.advance(Duration.ofHours(23));
        assertThat(allows(keys, "key", limits)).isFalse();
        stopped.advance(Duration.ofHours(1));
        assertThat(take(keys, "key", limits, 2).isGrant()).isTrue();
        endOutage(wrong);

        Keyspace other = stopped.store.open(unbanning);
        eventually().until(() -> remaining(other, "key", limits) == 3);
    }

    @Test
    void aBanOfAnOutageKeepsItsLengthIfTheStoreComesBackWithAnotherTime() {
        Limits limits = limits("2/min");
        StoreOptions options = options(BAN, false, 0, OnStoreFailure.LOCAL);
        Keyspace keys = stopped.store.open(options);
        stopped.fixture.setClock(stopped.time.epochNanos() + Duration.ofDays(30).toNanos());
        take(keys, "other", limits);
        stopped.fixture.beginOutage();
        successes(1, 3, thread -> allows(keys, "key", limits));

        stopped.fixture.setClock(stopped.time.epochNanos());
        endOutage(stopped.store);

        assertThat(take(stopped.anotherInstance(stopped.time).open(options), "key", limits)
                        .decision()
                        .retryAfter())
                .isEqualTo(BAN);
    }

    @Test
    void aClockThatStepsBackAcrossTheStartOfAWindowFreesNoSlidingCounter() {
        Limits limits = limits("100/min sliding-counter");
        Keyspace keys = stopped.store.open(options());
        take(keys, "key", limits, 100);
        stopped.advance(Duration.ofSeconds(61));
        take(keys, "key", limits);

        stopped.fixture.setClock(
                stopped.time.epochNanos() - Duration.ofSeconds(5).toNanos());

        assertThat(remaining(keys, "key", limits)).isZero();
    }
}
