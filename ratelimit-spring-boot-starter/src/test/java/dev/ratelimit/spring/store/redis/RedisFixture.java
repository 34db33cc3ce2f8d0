package dev.ratelimit.spring.store.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.shared.Backend;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.store.shared.StoreFixture;
import dev.ratelimit.spring.support.RedisServer;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** A Redis of a test's own. On a stopped clock, its scripts read the time from a key. */
public final class RedisFixture implements StoreFixture {

    static final KeyNames NAMES = new KeyNames(PREFIX);

    private static final String REAL_CLOCK = "call('TIME')";

    private static final String COUNT_KEYS_WITH_HOLDS = """
            local count = 0
            for _, key in ipairs(redis.call('KEYS', '*sha256=*')) do
              count = count + redis.call('HEXISTS', key, 'holds')
            end
            return count""";

    private final RedisServer server;

    /** The first on the stopped clock. Its connection is far quicker than {@code redis-cli}. */
    private RedisBackend first;

    private RedisFixture(RedisServer server) {
        this.server = server;
    }

    public static RedisFixture plain() {
        return new RedisFixture(RedisServer.start());
    }

    public static RedisFixture durable() {
        return new RedisFixture(
                RedisServer.start("appendonly yes", "appendfsync always", "auto-aof-rewrite-percentage 0"));
    }

    public static Backend connect(String address, String prefix, Duration timeout, TimeSource time) {
        var factory =
                new LettuceConnectionFactory("127.0.0.1", URI.create(address).getPort());
        return new RedisBackend(factory, prefix, timeout, time, RedisBackend.source());
    }

    static String onStoppedClock(String script) {
        assertThat(script).containsOnlyOnce(REAL_CLOCK);
        return script.replace(REAL_CLOCK, "{ 0, call('GET', 'clock') }");
    }

    @Override
    public Backend onStoppedClock(TimeSource time) {
        var backend = new RedisBackend(
                RedisInstances.factory(server), PREFIX, Instances.AMPLE, time, onStoppedClock(RedisBackend.source()));
        first = first == null ? backend : first;
        return backend;
    }

    @Override
    public void setClock(long epochNanos) {
        String micros = String.valueOf(epochNanos / 1000);
        if (first == null) {
            server.cli("set", "clock", micros);
        } else {
            first.connection
                    .send(redis -> redis.set("clock".getBytes(UTF_8), micros.getBytes(UTF_8)))
                    .join();
        }
    }

    @Override
    public String address() {
        return "redis://127.0.0.1:" + server.port();
    }

    @Override
    public RedisServer server() {
        return server;
    }

    @Override
    public List<String> properties() {
        return List.of("ratelimit.store=redis", server.property(), "ratelimit.redis.timeout=30s");
    }

    @Override
    public void beginOutage() {
        server.cli("acl", "setuser", "default", "-eval", "-evalsha");
    }

    @Override
    public void endOutage() {
        server.cli("acl", "setuser", "default", "+eval", "+evalsha");
    }

    @Override
    public String writeTo(String text) {
        return text;
    }

    @Override
    public List<String> names() {
        return server.cli("keys", "*").lines().toList();
    }

    @Override
    public long keysWithHolds() {
        return Long.parseLong(server.cli("eval", COUNT_KEYS_WITH_HOLDS, "0"));
    }

    @Override
    public void close() {
        server.close();
    }
}
