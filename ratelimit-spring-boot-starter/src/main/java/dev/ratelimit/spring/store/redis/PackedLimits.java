package dev.ratelimit.spring.store.redis;

import static java.util.concurrent.TimeUnit.DAYS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.stream.LongStream;

/** Packs limits for the script. They travel with every call, so Redis never holds stale ones. */
@SuppressWarnings("ByteBufferBackingArray") // The buffer is allocated on the heap, and used whole.
final class PackedLimits {

    private static final long DAY = DAYS.toNanos(1);

    private PackedLimits() {}

    static ByteBuffer buffer(int bytes) {
        return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    /** Packs limits whose calendar windows serve from {@code now} until at least a day after {@code maxWait}. */
    static byte[] pack(Limits limits, long now, long maxWait) {
        List<long[]> edges = limits.list().stream()
                .map(limit -> edges(limit, now, now + maxWait + DAY))
                .toList();
        int bytes = edges.stream()
                .mapToInt(each -> (4 + each.length) * Double.BYTES + Short.BYTES)
                .sum();
        ByteBuffer out = buffer(bytes);
        for (int i = 0; i < edges.size(); i++) {
            Limit limit = limits.list().get(i);
            out.putDouble((double) id(limit, limits.rank(i)))
                    .putDouble((double) limit.permits())
                    .putDouble((double) limit.burst())
                    .putDouble(micros(limit.period().toNanos()))
                    .putShort((short) edges.get(i).length);
            for (long edge : edges.get(i)) {
                out.putDouble(micros(edge));
            }
        }
        return out.array();
    }

    /** Limits share usage if their ids agree. The digits are: rank, period in ms (11), whether in months, algorithm. */
    private static long id(Limit limit, int rank) {
        int algorithm = switch (limit.algorithm()) {
            case TOKEN_BUCKET -> 1;
            case LEAKY_BUCKET -> 2;
            case FIXED_WINDOW -> 3;
            case SLIDING_WINDOW -> 4;
            case SLIDING_COUNTER -> 5;
        };
        return (rank * 100_000_000_000L + limit.period().toMillis()) * 100 + (limit.months() > 0 ? 10 : 0) + algorithm;
    }

    private static long[] edges(Limit limit, long from, long till) {
        if (limit.algorithm() != Algorithm.FIXED_WINDOW || limit.period().toNanos() % DAY != 0) {
            return new long[0];
        }
        long last = limit.windowEnd(till);
        return LongStream.iterate(limit.windowStart(from), edge -> edge <= last, limit::windowEnd)
                .toArray();
    }

    static double micros(long nanos) {
        return (double) NANOSECONDS.toMicros(nanos);
    }
}
