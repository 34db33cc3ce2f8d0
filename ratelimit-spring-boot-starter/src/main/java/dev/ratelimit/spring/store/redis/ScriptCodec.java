package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.redis.PackedLimits.micros;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Result.Status;
import dev.ratelimit.spring.store.shared.SharedStore;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Writes the arguments of {@code batch.lua} and reads its reply. That file describes both formats. */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here is allocated on the heap, and used whole.
final class ScriptCodec {

    private static final int SETTLE = 4;
    private static final int RENEW = 5;
    private static final int RESET = 6;

    private static final int ENDS_CALL = 1;
    private static final int HAS_HOLDS = 2;

    private static final int OPERATION_BYTES = Short.BYTES + 2 + 6 * Double.BYTES;
    private static final Status[] STATUSES = {Status.GRANTED, Status.FITS, Status.BUSY, Status.REFUSED};

    /** Leaves room to count on from any random number without leaving a double's whole numbers. */
    private static final long RANDOM_BOUND = 1L << 52;

    private final TimeSource time;

    /** By identity, as a tier's limits are one object until they are changed. */
    private final Cache<Limits, byte[]> packed =
            Caffeine.newBuilder().executor(Runnable::run).weakKeys().build();

    @SuppressWarnings("ArrayRecordComponent") // Batches are never compared.
    record Batch(byte[][] keys, byte[][] arguments) {}

    ScriptCodec(TimeSource time) {
        this.time = time;
    }

    Batch encode(List<Call> calls, KeyNames names) {
        int count = 0;
        int bytes = 2 * Double.BYTES;
        for (Call call : calls) {
            count += call.size();
            for (Change change : call.changes()) {
                bytes += limitsOf(change).list().size() * Double.BYTES;
            }
        }
        ByteBuffer out = PackedLimits.buffer(bytes + count * OPERATION_BYTES)
                .putDouble((double) ThreadLocalRandom.current().nextLong(RANDOM_BOUND))
                .putDouble(micros(SharedStore.HOLD_LIFE.toNanos()));
        List<byte[]> keys = new ArrayList<>(count);
        IdentityHashMap<Limits, Integer> positions = new IdentityHashMap<>(4);
        List<byte[]> arguments = new ArrayList<>(List.of(out.array()));
        for (Call call : calls) {
            for (int i = 0; i < call.size(); i++) {
                Operation operation = operation(call, i);
                int position = positions.computeIfAbsent(limitsOf(operation), limits -> {
                    arguments.add(packed.get(limits, same -> PackedLimits.pack(limits, time.epochNanos(), 0)));
                    return arguments.size() - 1;
                });
                keys.add(names.of(operation).getBytes(UTF_8));
                out.putShort((short) position);
                out.put((byte) ((i == call.size() - 1 ? ENDS_CALL : 0)
                        | (operation.keyspace().options.hasHolds() ? HAS_HOLDS : 0)));
                write(operation, out);
            }
        }
        return new Batch(keys.toArray(byte[][]::new), arguments.toArray(byte[][]::new));
    }

    private static Operation operation(Call call, int index) {
        int changes = call.changes().size();
        return index < changes ? call.changes().get(index) : call.acquires().get(index - changes);
    }

    private static Limits limitsOf(Operation operation) {
        if (operation instanceof Change.Settle settle) {
            return settle.grant().request().limits();
        }
        return operation instanceof Acquire request ? request.limits() : Limits.NONE;
    }

    private static void write(Operation operation, ByteBuffer out) {
        if (operation instanceof Acquire request) {
            int code = switch (request.intent()) {
                case TAKE -> 0;
                case TRY -> 1;
                case CHECK -> 2;
                case PEEK -> 3;
            };
            write(code, request, out)
                    .putDouble(micros(request.maxWait()))
                    .putDouble(micros(request.maxWaitNow()))
                    .putDouble(micros(request.keyspace().options.banNanos()))
                    .putDouble((double) request.lease());
        } else if (operation instanceof Change.Settle settle) {
            Result grant = settle.grant();
            long grantedAt = grant.decision().epochNanos();
            write(SETTLE, grant.request(), out)
                    .putDouble((double) grant.permits())
                    .putDouble((double) settle.permits())
                    .putDouble(grant.payer() instanceof Double serial ? serial : -1)
                    .putDouble(micros(grantedAt));
            grant.decision().quotas().forEach(quota -> out.putDouble(micros(grantedAt + quota.resetNanos())));
        } else if (operation instanceof Change.Renew renew) {
            write(RENEW, renew.grant().request(), out).put(new byte[4 * Double.BYTES]);
        } else {
            out.put((byte) RESET).put(new byte[6 * Double.BYTES]);
        }
    }

    private static ByteBuffer write(int code, Acquire request, ByteBuffer out) {
        return out.put((byte) code).putDouble((double) request.cost()).putDouble((double) request.hold());
    }

    /** Returns the results of each call, or null for one that did not run and can now be encoded for Redis's time. */
    List<@Nullable List<Result>> decode(List<Call> calls, byte[] reply) {
        ByteBuffer in = ByteBuffer.wrap(reply).order(ByteOrder.LITTLE_ENDIAN);
        long now = nanos(in);
        List<@Nullable List<Result>> all = new ArrayList<>(calls.size());
        for (Call call : calls) {
            if (in.get() == 0) {
                repack(call, now);
                all.add(null);
            } else {
                Result[] results = new Result[call.acquires().size()];
                Arrays.setAll(results, i -> read(call.acquires().get(i), now, in));
                all.add(List.of(results));
            }
        }
        return all;
    }

    private void repack(Call call, long now) {
        long maxWait =
                call.acquires().stream().mapToLong(Acquire::maxWait).max().orElse(0);
        for (int i = 0; i < call.size(); i++) {
            Limits limits = limitsOf(operation(call, i));
            packed.put(limits, PackedLimits.pack(limits, now, maxWait));
        }
    }

    private static Result read(Acquire request, long now, ByteBuffer in) {
        Status status = STATUSES[in.get()];
        long wait = nanos(in);
        long permits = (long) in.getDouble();
        long held = (long) in.getDouble();
        Double serial = in.getDouble();
        List<Limit> limits = request.limits().list();
        Quota[] quotas = new Quota[limits.size()];
        for (int i = 0; i < quotas.length; i++) {
            quotas[i] = new Quota(limits.get(i), (long) in.getDouble(), nanos(in), nanos(in));
        }
        Decision decision = new Decision(
                status == Status.GRANTED || status == Status.FITS,
                status == Status.GRANTED ? now + wait : now,
                status == Status.BUSY ? Result.NOMINAL_WAIT : wait,
                List.of(quotas));
        return new Result(request, status, decision, permits, held, serial);
    }

    /** Infinity becomes {@link Decision#NEVER}, as both conversions saturate. */
    private static long nanos(ByteBuffer in) {
        return TimeUnit.MICROSECONDS.toNanos((long) in.getDouble());
    }
}
