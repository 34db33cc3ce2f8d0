package dev.ratelimit.spring.store.redis;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.shared.Instance;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.store.shared.StoreFixture;
import dev.ratelimit.spring.support.RedisServer;
import dev.ratelimit.spring.support.Relay;
import java.time.Duration;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** Instances on a Redis that the test has set up itself. */
final class RedisInstances extends Instances {

    Instance on(RedisServer server) {
        return on(factory(server), AMPLE);
    }

    Instance on(LettuceConnectionFactory factory, Duration timeout) {
        TimeSource time = TimeSource.system();
        return on(new RedisBackend(factory, StoreFixture.PREFIX, timeout, time, RedisBackend.source()), timeout, time);
    }

    static LettuceConnectionFactory factory(RedisServer server) {
        return new LettuceConnectionFactory("127.0.0.1", server.port());
    }

    /** Returns how many scripts a server has been asked to run. */
    static long scriptCalls(RedisServer server) {
        return Pattern.compile("cmdstat_eval(?:sha)?:calls=(\\d+)")
                .matcher(server.cli("info", "commandstats"))
                .results()
                .mapToLong(match -> Long.parseLong(match.group(1)))
                .sum();
    }

    /** Returns how many script calls about a client's key a relay has passed on. */
    static long scriptCalls(Relay relay) {
        return Stream.of(relay.sent().split("\r\nEVAL(SHA)?\r\n", -1))
                .filter(call -> call.contains(Fingerprint.PREFIX))
                .count();
    }
}
