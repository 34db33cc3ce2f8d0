package dev.ratelimit.spring.store.memcached;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.serialized.StoredStates;
import dev.ratelimit.spring.store.shared.Backend;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.store.shared.StoreFixture;
import dev.ratelimit.spring.support.MemcachedServer;
import dev.ratelimit.spring.support.Relay;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Memcached servers of a test's own, each behind a relay, as nothing else takes one away and keeps its data. They expire
 * keys by the real clock, at least a second after a stopped one would.
 */
public final class MemcachedFixture implements StoreFixture {

    final List<MemcachedServer> servers;

    private final List<Relay> relays;

    MemcachedFixture(int count, String... flags) {
        servers =
                Stream.generate(() -> MemcachedServer.start(flags)).limit(count).toList();
        relays = servers.stream().map(server -> new Relay(server.port())).toList();
    }

    public static MemcachedFixture twoServers() {
        return new MemcachedFixture(2);
    }

    public static MemcachedFixture oneServer() {
        return new MemcachedFixture(1);
    }

    public static Backend connect(String address, String prefix, Duration timeout, TimeSource time) {
        return new MemcachedBackend(new MemcachedStoreConfiguration.Settings(List.of(address), prefix, timeout), time);
    }

    @Override
    public Backend onStoppedClock(TimeSource time) {
        return connect(address(), PREFIX, Instances.AMPLE, time);
    }

    @Override
    public void setClock(long epochNanos) {
        // Each instance counts by its own clock.
    }

    @Override
    public String address() {
        return relays.stream().map(relay -> "127.0.0.1:" + relay.port()).collect(Collectors.joining(","));
    }

    @Override
    public MemcachedServer server() {
        return servers.get(0);
    }

    @Override
    public List<String> properties() {
        return List.of(
                "ratelimit.store=memcached",
                "ratelimit.memcached.servers=" + address(),
                "ratelimit.memcached.timeout=30s");
    }

    @Override
    public void beginOutage() {
        relays.forEach(relay -> relay.become(Relay.State.DOWN));
    }

    @Override
    public void endOutage() {
        relays.forEach(relay -> relay.become(Relay.State.WORKING));
    }

    @Override
    public String writeTo(String text) {
        return "(cas|add) \\S*" + text;
    }

    @Override
    public List<String> names() {
        return servers.stream()
                .flatMap(server -> server.expiries().keySet().stream())
                .toList();
    }

    @Override
    public long keysWithHolds() {
        return servers.stream()
                .flatMap(server -> server.expiries().keySet().stream()
                        .filter(name -> name.contains(Fingerprint.PREFIX))
                        .map(name -> server.ask("get " + name, "END\r\n")))
                .filter(answer -> answer.startsWith("VALUE"))
                .map(answer -> answer.substring(
                        answer.indexOf('\n') + 1 + Long.BYTES, answer.length() - "\r\nEND\r\n".length()))
                .filter(state -> StoredStates.hasHolds(state.getBytes(ISO_8859_1)))
                .count();
    }

    @Override
    public void close() {
        relays.forEach(Relay::close);
        servers.forEach(MemcachedServer::close);
    }
}
