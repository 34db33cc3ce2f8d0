package dev.ratelimit.spring.store.redis;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.Limit;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.StoreOptions;
import io.lettuce.core.ScriptOutputType;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import org.springframework.core.io.ClassPathResource;

/**
 * Stands for an instance of release 0.1.0: its script as released, and just enough of its wire format for one request
 * under one limit. It shares no encoding with today's code, so that a change there cannot hide a break.
 */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here is allocated on the heap.
final class FirstRelease {

    private static final byte TAKE = 1;
    private static final byte SETTLE = 3;

    private final Script script =
            new Script(RedisFixture.onStoppedClock(Script.read("script-0.1.0")), ScriptOutputType.VALUE);
    private final Random random = new Random(1);
    private final StoppedRedis redis;
    private final String key;
    private final byte[] rule;

    enum Verdict {
        ALLOWED,
        REFUSED,
        SOON
    }

    /** Times are microseconds. */
    record Reply(Verdict verdict, double at, double retryAfter, double serial, double remaining, double reset) {}

    FirstRelease(StoppedRedis redis, StoreOptions options, String key, Limit limit) {
        this.redis = redis;
        this.key = "app:v1:" + options.policy().replace("-", "") + ":" + Fingerprint.of(key);
        int algorithm = 1
                + List.of("TOKEN_BUCKET", "LEAKY_BUCKET", "FIXED_WINDOW", "SLIDING_WINDOW", "SLIDING_COUNTER")
                        .indexOf(limit.algorithm().name());
        double millis = (double) limit.period().toMillis();
        this.rule = bytes(buffer().putDouble(
                        options.bans().isEmpty() ? 0 : (double) options.bans().get(0) / 1000)
                .put((byte) (options.hasHolds() ? 1 : 0))
                .putDouble(millis * 100 + algorithm)
                .putDouble((double) limit.permits())
                .putDouble((double) limit.burst())
                .putDouble(millis * 1000)
                .putShort((short) 0));
    }

    /** Puts into Redis what the release once wrote there, and sets the clock to that moment. */
    static void restoreState(StoppedRedis redis) throws IOException {
        redis.advance(Duration.ofSeconds(72));
        String dump = new ClassPathResource("state-0.1.0.txt", FirstRelease.class).getContentAsString(UTF_8);
        dump.lines()
                .filter(line -> !line.startsWith("#"))
                .map(line -> line.split(" ", -1))
                .forEach(parts -> redis.connection
                        .send(commands -> commands.hset(
                                parts[0].getBytes(UTF_8),
                                parts[1].getBytes(UTF_8),
                                HexFormat.of().parseHex(parts[2])))
                        .join());
    }

    Reply take() {
        ByteBuffer in = send(start(TAKE).putDouble(0).putDouble(0));
        Verdict verdict = Verdict.values()[in.get()];
        double[] numbers = new double[7];
        in.asDoubleBuffer().get(numbers);
        return new Reply(verdict, numbers[0], numbers[1], numbers[2], numbers[4], numbers[6]);
    }

    void settle(Reply grant, boolean counts) {
        send(start(SETTLE)
                .putDouble(counts ? 0 : 1)
                .putDouble(grant.serial)
                .putDouble(grant.at)
                .putDouble(grant.at)
                .putDouble(grant.at + grant.reset));
    }

    private ByteBuffer start(byte operation) {
        return buffer().putDouble(random.nextInt(Integer.MAX_VALUE))
                .put((byte) 0)
                .put(operation)
                .putDouble(1);
    }

    private ByteBuffer send(ByteBuffer request) {
        byte[][] keys = {key.getBytes(UTF_8)};
        byte[] reply = redis.connection
                .<byte[]>send(commands -> script.run(commands, keys, () -> true, bytes(request), rule))
                .join();
        return ByteBuffer.wrap(reply).order(ByteOrder.LITTLE_ENDIAN);
    }

    private static ByteBuffer buffer() {
        return ByteBuffer.allocate(128).order(ByteOrder.LITTLE_ENDIAN);
    }

    private static byte[] bytes(ByteBuffer written) {
        return Arrays.copyOf(written.array(), written.position());
    }
}
