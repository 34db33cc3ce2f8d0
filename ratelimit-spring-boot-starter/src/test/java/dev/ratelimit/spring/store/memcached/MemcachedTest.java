package dev.ratelimit.spring.store.memcached;

import static dev.ratelimit.spring.store.Calls.allows;
import static dev.ratelimit.spring.store.Calls.remaining;
import static dev.ratelimit.spring.store.Calls.take;
import static dev.ratelimit.spring.store.shared.Instances.AMPLE;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static dev.ratelimit.spring.store.shared.Instances.options;
import static dev.ratelimit.spring.store.shared.StoreKind.MEMCACHED;
import static dev.ratelimit.spring.support.Contexts.startupError;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Calls;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.shared.Applications;
import dev.ratelimit.spring.store.shared.Instance;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.support.MemcachedServer;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** What follows from Memcached's many servers, its expiry, and its lack of a clock. */
@ExtendWith(OutputCaptureExtension.class)
class MemcachedTest {

    private static final Limits TEN = limits("10/day");
    private static final List<String> KEYS =
            IntStream.range(0, 200).mapToObj(i -> "key" + i).toList();

    private final Instances instances = new Instances();
    private final MemcachedFixture memcached = instances.own(MemcachedFixture.twoServers());
    private final StoreOptions options = options();

    @AfterEach
    void stop() throws Exception {
        instances.close();
    }

    private Keyspace open(String address) {
        return instances.on(MEMCACHED, address, AMPLE).open(options);
    }

    private static List<String> keysOn(MemcachedServer server) {
        Set<String> names = server.expiries().keySet();
        return KEYS.stream()
                .filter(key -> names.stream().anyMatch(name -> name.endsWith(Fingerprint.of(key))))
                .toList();
    }

    @ParameterizedTest
    @CsvSource({"29d, 29", "30d, 30", "31d, 31", "365d, 365", "365d sliding-window, 365"})
    void aLongLimitHoldsForItsWholePeriod(String period, long days) {
        Limits limits = limits("1/" + period);
        assertThat(allows(open(memcached.address()), "key", limits)).isTrue();

        assertThat(allows(open(memcached.address()), "key", limits)).isFalse();
        long end = Instant.now().plus(Duration.ofDays(days)).getEpochSecond();
        assertThat(memcached.servers.stream().flatMap(server -> server.expiries().entrySet().stream()))
                .filteredOn(item -> item.getKey().endsWith(Fingerprint.of("key")))
                .singleElement()
                .satisfies(item -> assertThat(item.getValue())
                        .isBetween(end - 60, end + Duration.ofDays(3).toSeconds()));
    }

    @Test
    void aDebtThatOutlastsMemcachedsDatesIsKept() {
        Keyspace keys = open(memcached.address());

        Calls.settle(take(keys, "key", limits("1/day")), 1_000_000);

        assertThat(take(keys, "key", limits("1/day")).decision().retryAfter()).isGreaterThan(Duration.ofDays(36_000));
    }

    @Test
    void keysSpreadOverTheServersInWhateverOrderTheyAreListed() {
        Keyspace one = open(memcached.address());
        String[] addresses = memcached.address().split(",", -1);
        Keyspace other = open(addresses[1] + "," + addresses[0]);

        KEYS.forEach(key -> take(one, key, TEN));

        assertThat(KEYS).allMatch(key -> remaining(other, key, TEN) == 9);
        assertThat(memcached.servers)
                .allSatisfy(server -> assertThat(keysOn(server)).hasSizeBetween(60, 140));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void aDeadServerLeavesTheKeysOfTheOtherShared(int dead) {
        Instance instance = instances.on(MEMCACHED, memcached.address(), AMPLE);
        Keyspace one = instance.open(options);
        Keyspace other = open(memcached.address());
        KEYS.forEach(key -> take(one, key, TEN));
        List<String> lost = keysOn(memcached.servers.get(dead));
        List<String> kept = keysOn(memcached.servers.get(1 - dead));

        memcached.servers.get(dead).kill();

        assertThat(lost).allMatch(key -> take(one, key, TEN).decision().storeUnavailable());
        assertThat(kept).allMatch(key -> allows(one, key, TEN) && remaining(other, key, TEN) == 8);
        assertThat(instance.status.outage())
                .contains(memcached.address().split(",", -1)[dead])
                .doesNotContain(";");
        memcached.servers.get(dead).restart();
        eventually().until(() -> !instance.isDegraded());
        assertThat(lost).allMatch(key -> allows(one, key, TEN));
    }

    @Test
    void resettingAllKeysReachesEveryServerAndEveryInstance() {
        Keyspace one = open(memcached.address());
        Keyspace other = open(memcached.address());
        for (int round = 0; round < 2; round++) {
            assertThat(KEYS).allMatch(key -> take(one, key, TEN, 4).decision().remaining() == 6);

            other.resetAll();
        }

        assertThat(KEYS).allMatch(key -> remaining(one, key, TEN) == 10);
    }

    @ParameterizedTest
    @EnumSource
    void anInstanceWhoseClockIsBehindNeitherTurnsAKeysTimeBackNorGetsMore(Algorithm algorithm) {
        Limits limits = limits("3/min " + algorithm);
        long now = Instant.parse("2090-01-01T00:00:10Z").getEpochSecond() * 1_000_000_000;
        List<Keyspace> both = Stream.<TimeSource>of(
                        () -> now, () -> now - Duration.ofMinutes(5).toNanos())
                .map(clock -> instances
                        .on(memcached.onStoppedClock(clock), AMPLE, clock)
                        .open(options))
                .toList();

        List<Decision> decisions = IntStream.range(0, 8)
                .mapToObj(call -> take(both.get(call % 2), "key", limits).decision())
                .toList();

        assertThat(decisions).map(Decision::epochNanos).containsOnly(now);
        assertThat(decisions).filteredOn(Decision::allowed).hasSize(algorithm == Algorithm.LEAKY_BUCKET ? 1 : 3);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "cache:port", "127.0.0.1:70000", "11211"})
    void serversThatAreMissingOrMisspeltStopStartup(String servers) {
        Applications.PLAIN
                .withPropertyValues("ratelimit.store=memcached", "ratelimit.memcached.servers=" + servers)
                .run(context -> assertThat(startupError(context)).contains("ratelimit.memcached.servers"));
    }
}
