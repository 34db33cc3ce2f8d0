package dev.ratelimit.spring.store.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.temporal.ChronoUnit.MICROS;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.shared.Instances;
import io.lettuce.core.ScriptOutputType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** One key under one limit, whose algorithm in Lua is called without the rules around it. Times are microseconds. */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here is allocated on the heap, and used whole.
final class ScriptedLimit {

    private static final Script SCRIPT = new Script(
            RedisFixture.onStoppedClock(Script.read(
                    "prelude",
                    "bucket",
                    "fixed-window",
                    "sliding-counter",
                    "corrections",
                    "sliding-window",
                    "holds",
                    "state",
                    "steps")),
            ScriptOutputType.VALUE);

    final StoreOptions options = Instances.options();
    final Limits limits;
    final String key;

    private final StoppedRedis redis;

    record Step(int code, long permits, long at, long cost, long fresh) {}

    record Mark(long time, long permits) {}

    record Reading(long remaining, Duration untilFits, Duration untilFresh, boolean exact, List<Mark> marks) {}

    ScriptedLimit(StoppedRedis redis, String limit) {
        this.redis = redis;
        this.limits = Instances.limits(limit);
        this.key = RedisFixture.NAMES.policy(options.policy()) + Fingerprint.of("key");
    }

    static Step spend(long permits, long at) {
        return new Step(0, permits, at, 0, 0);
    }

    static Step chargeAt(long permits, long at) {
        return new Step(1, permits, at, 0, 0);
    }

    Step refund(long permits, long cost, long at) {
        return new Step(2, permits, at, cost, at + period());
    }

    long period() {
        return limits.list().get(0).period().toNanos() / 1000;
    }

    long now() {
        return redis.time.epochNanos() / 1000;
    }

    Reading run(Step... steps) {
        return run(List.of(steps), 1);
    }

    /** Runs steps in one script, and then asks when a cost fits. */
    Reading run(List<Step> steps, long cost) {
        ByteBuffer out =
                PackedLimits.buffer((1 + 5 * steps.size()) * Double.BYTES).putDouble((double) cost);
        steps.forEach(step -> out.putDouble(step.code)
                .putDouble((double) step.permits)
                .putDouble((double) step.at)
                .putDouble((double) step.cost)
                .putDouble((double) step.fresh));
        byte[][] keys = {key.getBytes(UTF_8)};
        byte[][] arguments = {new byte[64], PackedLimits.pack(limits, redis.time.epochNanos(), 0), out.array()};
        byte[] reply = redis.connection
                .<byte[]>send(commands -> SCRIPT.run(commands, keys, () -> true, arguments))
                .join();
        ByteBuffer in = ByteBuffer.wrap(reply).order(ByteOrder.LITTLE_ENDIAN);
        long remaining = (long) in.getDouble();
        Duration untilFits = Duration.of((long) in.getDouble(), MICROS);
        Duration untilFresh = Duration.of((long) in.getDouble(), MICROS);
        int count = in.get();
        boolean exact = in.get() == 1;
        List<Mark> marks = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            marks.add(new Mark((long) in.getDouble(), (long) in.getDouble()));
        }
        return new Reading(remaining, untilFits, untilFresh, exact, marks);
    }
}
