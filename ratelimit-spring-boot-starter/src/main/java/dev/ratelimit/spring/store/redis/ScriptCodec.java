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
import dev.ratelimit.spring.store.Credit;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Result.Status;
import dev.ratelimit.spring.store.Spending;
import dev.ratelimit.spring.store.shared.SharedStore;
import dev.ratelimit.spring.support.LogOnce;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Writes the arguments of {@code batch.lua} and reads its reply. That file describes both formats. */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here is allocated on the heap, and used whole.
final class ScriptCodec {

    private static final byte SETTLE = 4;
    private static final byte RENEW = 5;
    private static final byte RESET = 6;
    private static final byte CHARGE = 7;

    private static final int OPERATION_BYTES = 3 * Short.BYTES + 2 + Integer.BYTES + 6 * Double.BYTES;
    private static final int CHARGE_BYTES = 2 * Double.BYTES;
    private static final int ENTRY_BYTES = Short.BYTES + 2 * Double.BYTES;
    private static final Status[] STATUSES = {Status.GRANTED, Status.FITS, Status.BUSY, Status.REFUSED};

    /** Added to a status whose answer ends with a standing. */
    private static final int HAS_STANDING = 4;

    private final TimeSource time;
    private final LogOnce unreadableKey = new LogOnce();

    /** How long after it is encoded a batch may still run. Later than the timeout, as Redis's time is an estimate. */
    private final long shelfLife;

    /** Until Redis has told its time, the wall clock stands in for it. */
    private volatile long clockOffset;

    /** By identity, as a tier's limits are one object until they are changed. */
    private final Cache<Limits, byte[]> packed =
            Caffeine.newBuilder().executor(Runnable::run).weakKeys().build();

    @SuppressWarnings("ArrayRecordComponent") // Batches are never compared.
    record Batch(byte[][] keys, byte[][] arguments, Set<Limits> limits) {}

    ScriptCodec(TimeSource time, Duration timeout) {
        this.time = time;
        this.clockOffset = time.correctionNanos();
        this.shelfLife = 2 * timeout.toNanos();
    }

    /** See {@link Backend#clockOffset}. */
    long clockOffset() {
        return clockOffset;
    }

    Batch encode(List<Call> calls, KeyNames names) {
        int count = 0;
        List<List<Long>> growingBans = new ArrayList<>(0);
        long now = time.epochNanos() + clockOffset;
        int bytes = 4 * Double.BYTES;
        for (Call call : calls) {
            count += call.size();
            for (Change change : call.changes()) {
                bytes += change instanceof Change.Charge charge
                        ? CHARGE_BYTES + charge.spending().entries().size() * ENTRY_BYTES
                        : (change.limits().list().size() + (change instanceof Change.Settle ? 1 : 0)) * Double.BYTES;
            }
            for (Acquire request : call.acquires()) {
                List<Long> bans = request.keyspace().options.bans();
                if (bans.size() > 1 && !growingBans.contains(bans)) {
                    growingBans.add(bans);
                }
            }
        }
        int end = bytes + count * OPERATION_BYTES;
        ByteBuffer out = PackedLimits.buffer(end + bytesBefore(growingBans, growingBans.size()))
                .putDouble((double) Operation.newId())
                .putDouble(micros(SharedStore.HOLD_LIFE.toNanos()))
                .putDouble(micros(longestWait(calls)))
                .putDouble(micros(now + shelfLife));
        List<byte[]> keys = new ArrayList<>(count);
        IdentityHashMap<Limits, Integer> positions = new IdentityHashMap<>(4);
        List<byte[]> arguments = new ArrayList<>(List.of(out.array()));
        for (Call call : calls) {
            for (int i = 0; i < call.size(); i++) {
                Operation operation = call.operation(i);
                int position = positions.computeIfAbsent(operation.limits(), limits -> {
                    arguments.add(packed.get(limits, same -> PackedLimits.pack(limits, now, 0)));
                    return arguments.size() - 1;
                });
                keys.add(names.of(operation).getBytes(UTF_8));
                out.putShort((short) position).put(codeOf(operation));
                out.put((byte) (operation.keyspace().options.hasHolds() ? 1 : 0));
                out.putShort(
                        (short) (i == call.changes().size() ? call.acquires().size() : 0));
                int bans = growingBans.isEmpty()
                        ? -1
                        : growingBans.indexOf(operation.keyspace().options.bans());
                out.putShort((short) (operation instanceof Acquire request ? request.warnAt() : 0));
                out.putInt(bans < 0 ? 0 : end + bytesBefore(growingBans, bans) + 1);
                write(operation, out);
            }
        }
        for (List<Long> bans : growingBans) {
            out.putDouble(bans.size());
            bans.forEach(length -> out.putDouble(micros(length)));
        }
        return new Batch(keys.toArray(byte[][]::new), arguments.toArray(byte[][]::new), positions.keySet());
    }

    private static int bytesBefore(List<List<Long>> lists, int position) {
        int bytes = 0;
        for (int i = 0; i < position; i++) {
            bytes += (1 + lists.get(i).size()) * Double.BYTES;
        }
        return bytes;
    }

    private static long longestWait(List<Call> calls) {
        long longest = 0;
        for (Call call : calls) {
            for (Acquire request : call.acquires()) {
                longest = Math.max(longest, request.maxWaitNow());
            }
        }
        return longest;
    }

    private static byte codeOf(Operation operation) {
        if (operation instanceof Acquire request) {
            return switch (request.intent()) {
                case TAKE -> 0;
                case TRY -> 1;
                case CHECK -> 2;
                case PEEK -> 3;
            };
        }
        if (operation instanceof Change.OfGrant) {
            return operation instanceof Change.Settle ? SETTLE : RENEW;
        }
        return operation instanceof Change.Charge ? CHARGE : RESET;
    }

    private void write(Operation operation, ByteBuffer out) {
        if (operation instanceof Acquire request) {
            List<Long> bans = request.keyspace().options.bans();
            out.putDouble((double) request.cost())
                    .putDouble((double) request.hold())
                    .putDouble(micros(request.maxWait()))
                    .putDouble(micros(request.maxWaitNow()))
                    .putDouble(bans.isEmpty() ? 0 : micros(bans.get(0)))
                    .putDouble((double) request.lease());
        } else if (operation instanceof Change.OfGrant change) {
            Result grant = change.grant();
            long grantedAt = grant.decision().epochNanos();
            out.putDouble((double) (change instanceof Change.Settle settle ? settle.permits() : grant.permits()))
                    .putDouble((double) grant.request().hold())
                    .putDouble((double) grant.permits())
                    .putDouble(grant.payer() instanceof Double serial ? serial : -1)
                    .putDouble(micros(grantedAt))
                    .putDouble(
                            change instanceof Change.Renew renew
                                    ? (renew.restores() ? 1 : 0)
                                    : (double) grant.notes().fromCredit());
            List<Quota> quotas = grant.decision().quotas();
            for (int i = 0; i < change.limits().list().size(); i++) {
                out.putDouble(
                        micros(grantedAt + (quotas.isEmpty() ? 0 : quotas.get(i).resetNanos())));
            }
            if (change instanceof Change.Settle) {
                out.putDouble(micros(grant.notes().credit().until()));
            }
        } else if (operation instanceof Change.Charge charge) {
            write(charge.onClock(clockOffset), out);
        } else {
            out.put(new byte[6 * Double.BYTES]);
        }
    }

    private void write(Change.Charge charge, ByteBuffer out) {
        Spending spending = charge.spending();
        Change.Charge.Basis basis = charge.basis();
        out.putDouble(spending.entries().size())
                .putDouble((double) charge.id())
                .putDouble(micros(spending.bannedUntil()))
                .putDouble(basis != null && basis.payer() instanceof Double serial ? serial : -1)
                .putDouble(basis == null ? 0 : micros(basis.wholeAt()))
                .putDouble(spending.bans())
                .putDouble((double) spending.credit().permits())
                .putDouble(micros(spending.credit().until()));
        for (Spending.Entry entry : spending.entries()) {
            out.putShort((short) entry.limit()).putDouble(micros(entry.at())).putDouble((double) entry.permits());
        }
    }

    /** Returns the results of each call, or null if none has run and they can now be encoded and sent again. */
    @Nullable
    List<List<Result>> decode(List<Call> calls, Batch batch, byte[] reply) {
        ByteBuffer in = ByteBuffer.wrap(reply).order(ByteOrder.LITTLE_ENDIAN);
        long now = nanos(in);
        clockOffset = Math.abs(now) - time.epochNanos();
        if (now < 0) {
            if (in.hasRemaining()) {
                unreadableKey.log(
                        "A rate limit key in Redis could not be read, and starts anew: " + UTF_8.decode(in), null);
            }
            batch.limits.forEach(limits -> packed.put(limits, PackedLimits.pack(limits, -now, longestWait(calls))));
            return null;
        }
        List<List<Result>> all = new ArrayList<>(calls.size());
        for (Call call : calls) {
            Result[] results = new Result[call.acquires().size()];
            Arrays.setAll(results, i -> read(call.acquires().get(i), now, in));
            all.add(List.of(results));
        }
        return all;
    }

    private static Result read(Acquire request, long now, ByteBuffer in) {
        int code = in.get();
        Status status = STATUSES[code % HAS_STANDING];
        long wait = nanos(in);
        long permits = (long) in.getDouble();
        long held = (long) in.getDouble();
        Double serial = in.getDouble();
        long bannedUntil = nanos(in);
        List<Limit> limits = request.limits().list();
        List<Spending.Entry> spent = new ArrayList<>(limits.size());
        boolean exact = true;
        Quota[] quotas = new Quota[limits.size()];
        for (int i = 0; i < quotas.length; i++) {
            quotas[i] = new Quota(limits.get(i), (long) in.getDouble(), nanos(in), nanos(in));
            exact &= StoredUse.read(in, limits.get(i), i, now, spent);
        }
        boolean hasStanding = code >= HAS_STANDING;
        Credit credit = hasStanding ? new Credit((long) in.getDouble(), nanos(in)) : Credit.NONE;
        long fromCredit = hasStanding ? (long) in.getDouble() : 0;
        int bans = hasStanding ? (int) in.getDouble() : 0;
        boolean crossed = hasStanding && in.get() == 1;
        Decision decision = new Decision(
                status == Status.GRANTED || status == Status.FITS,
                status == Status.GRANTED ? now + wait : now,
                status == Status.BUSY ? Result.NOMINAL_WAIT : wait,
                List.of(quotas));
        return new Result(
                request,
                status,
                decision,
                permits,
                held,
                serial,
                new Spending(request.limits(), spent, bannedUntil, bans, credit, exact),
                Result.Notes.of(bannedUntil > now, crossed, credit, fromCredit));
    }

    /** Infinity becomes {@link Decision#NEVER}, as both conversions saturate. */
    static long nanos(ByteBuffer in) {
        return TimeUnit.MICROSECONDS.toNanos((long) in.getDouble());
    }
}
