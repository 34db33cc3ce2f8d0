package dev.ratelimit.spring.store.shared;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.jdbc.JdbcFixture;
import dev.ratelimit.spring.store.memcached.MemcachedFixture;
import dev.ratelimit.spring.store.redis.RedisFixture;
import dev.ratelimit.spring.support.Relay;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.Supplier;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;

/** The shared stores that tests run on. The system property {@code stores} narrows them, as in {@code h2,redis}. */
@SuppressWarnings("ImmutableEnumChecker") // Its functions have no state.
public enum StoreKind {
    REDIS(RedisFixture::plain, RedisFixture::durable, RedisFixture::connect),
    H2(JdbcFixture::embeddedH2, JdbcFixture::h2Server, JdbcFixture::connect),
    POSTGRESQL(JdbcFixture::postgresql, JdbcFixture::legiblePostgresql, JdbcFixture::connect),
    MARIADB(JdbcFixture::mariadb, JdbcFixture::mariadb, JdbcFixture::connect),
    MEMCACHED(MemcachedFixture::twoServers, MemcachedFixture::oneServer, MemcachedFixture::connect);

    private static final Pattern SERVER = Pattern.compile("(?<=127\\.0\\.0\\.1:)\\d+");

    private final Supplier<StoreFixture> usual;
    private final Supplier<StoreFixture> forFaults;
    private final Wire wire;

    private interface Wire {
        Backend connect(String address, String prefix, Duration timeout, TimeSource time);
    }

    StoreKind(Supplier<StoreFixture> usual, Supplier<StoreFixture> forFaults, Wire wire) {
        this.usual = usual;
        this.forFaults = forFaults;
        this.wire = wire;
    }

    /** Returns the stores for tests that wait out real timeouts, where the profile {@code fault} adds to those given. */
    static Stream<StoreKind> withFaultProfile(List<StoreKind> always, StoreKind... added) {
        return Stream.concat(always.stream(), Stream.of(added).filter(kind -> Boolean.getBoolean("fault.everyStore")));
    }

    public StoreFixture open() {
        assumeChosen();
        return usual.get();
    }

    /** Opens the store on one server in a process of its own, which keeps its data through a crash if it can. */
    public StoreFixture openForFaults() {
        assumeChosen();
        return forFaults.get();
    }

    private void assumeChosen() {
        String chosen = System.getProperty("stores", name()).toUpperCase(Locale.ROOT);
        Assumptions.assumeTrue(List.of(chosen.split(",", -1)).contains(name()), "Not among -Dstores");
    }

    public Backend connect(String address, String prefix, Duration timeout, TimeSource time) {
        return wire.connect(address, prefix, timeout, time);
    }

    /** Returns a relay in front of the one server of an address. */
    public static Relay relayTo(String address) {
        return new Relay(Integer.parseInt(SERVER.matcher(address)
                .results()
                .map(MatchResult::group)
                .findFirst()
                .orElseThrow()));
    }

    /** Returns an address with a relay in place of its one server. */
    public static String through(Relay relay, String address) {
        return SERVER.matcher(address).replaceFirst(String.valueOf(relay.port()));
    }
}
