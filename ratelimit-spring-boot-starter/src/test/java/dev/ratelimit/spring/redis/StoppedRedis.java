package dev.ratelimit.spring.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.support.RedisServer;
import java.time.Duration;
import java.time.Instant;

/**
 * A real Redis whose scripts read the time from a key, which moves only when told. That time is far ahead of the real
 * one, so no key expires during a test.
 */
final class StoppedRedis implements AutoCloseable {

    private static final String REAL_CLOCK = "call('TIME')";

    final ManualTimeSource time = new ManualTimeSource(Instant.parse("2090-01-01T00:00:00Z"));
    final Instances instances = new Instances();
    final RedisServer server = instances.own(RedisServer.start());
    final RedisStore store = anotherInstance(time);

    StoppedRedis() {
        advance(Duration.ZERO);
    }

    RedisStore anotherInstance(TimeSource clock) {
        assertThat(Batcher.source()).containsOnlyOnce(REAL_CLOCK);
        String script = Batcher.source().replace(REAL_CLOCK, "{ 0, call('GET', 'clock') }");
        return instances.on(Instances.factory(server), "app", Instances.AMPLE, clock, script);
    }

    void advance(Duration step) {
        time.advance(step);
        setRedisClock(time.epochNanos());
    }

    void setRedisClock(long epochNanos) {
        byte[] micros = String.valueOf(epochNanos / 1000).getBytes(UTF_8);
        store.gateway
                .send("clock", redis -> redis.set("clock".getBytes(UTF_8), micros))
                .join();
    }

    /** Moves on to the next midnight in UTC, where all windows up to a day start. */
    void nextMidnight() {
        long day = Duration.ofDays(1).toNanos();
        advance(Duration.ofNanos(day - time.epochNanos() % day));
    }

    @Override
    public void close() throws Exception {
        instances.close();
    }
}
