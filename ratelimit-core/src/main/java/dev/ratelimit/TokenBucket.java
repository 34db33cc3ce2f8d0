package dev.ratelimit;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.math.BigInteger;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;

/**
 * The token bucket and the leaky bucket, which differ only in how much debt they tolerate (the generic cell rate
 * algorithm). The whole state is the tick at which the bucket will be full again.
 *
 * <p>Ticks mean nothing under another rate, so a bucket never changes its limit: it retires, and hands its debt in
 * permits to a successor.
 */
final class TokenBucket extends LimitState {

    private static final VarHandle FULL_AT = field(MethodHandles.lookup(), "fullAt", long.class);

    /** Once retired, the complement of its last value, which is negative. */
    private volatile long fullAt;

    TokenBucket(Limit limit) {
        super(limit);
    }

    @Override
    long take(Limit asked, long cost, long now, long earliest, long latest, boolean spend) {
        if (!isUnder(asked)) {
            long maxWait = Math.max(0, latest - now);
            long movesAt = movesAt(asked, cost, maxWait);
            return movesAt <= now && now <= latest ? RETRY : Math.max(earliest, movesAt + maxWait);
        }
        Ticks ticks = asked.ticks;
        long tolerated = ticks.of(tolerated(asked, cost));
        long earliestTick = ticks.at(earliest);
        while (true) {
            long seen = fullAt;
            if (seen < 0) {
                return RETRY;
            }
            long fitsAt = seen - tolerated;
            long at = fitsAt <= earliestTick ? earliest : ticks.startOf(fitsAt);
            if (!spend || at > latest) {
                return at;
            }
            noteTake(now);
            if (FULL_AT.compareAndSet(this, seen, Math.max(seen, earliestTick) + cost * ticks.perPermit)) {
                return at;
            }
            backOff();
        }
    }

    /** Returns the most debt, in permits, at which a limit grants the cost at once. */
    private static long tolerated(Limit limit, long cost) {
        return limit.isLeaky() ? Math.max(0, 1 - cost) : limit.burst() - cost;
    }

    /** Returns when the debt will have drained so far that {@code asked} grants the cost within {@code maxWait}. */
    private long movesAt(Limit asked, long cost, long maxWait) {
        long nanosPerPermit = -Math.floorDiv(-asked.periodNanos, asked.permits());
        long bearable = limit.ticks.of(tolerated(asked, cost) + maxWait / nanosPerPermit);
        return limit.ticks.startOf(Math.max(0, lastFullAt() - bearable));
    }

    @Override
    boolean charge(long permits, long at, long now) {
        long nowTick = limit.ticks.at(now);
        long refilled = Math.max(0, nowTick - limit.ticks.at(at));
        long notRefilled = Math.max(0, limit.ticks.of(Math.abs(permits)) - refilled);
        noteTake(now);
        while (true) {
            long seen = fullAt;
            if (seen < 0) {
                return false;
            }
            long charged = permits < 0 ? Math.max(0, seen - notRefilled) : fullAfter(seen, notRefilled, nowTick);
            if (FULL_AT.compareAndSet(this, seen, charged)) {
                return true;
            }
        }
    }

    /** Debt ends at a century, which keeps every later sum within the range of a {@code long}. */
    private long fullAfter(long full, long moreDebt, long nowTick) {
        long debt = Math.max(0, full - nowTick);
        return nowTick + Math.max(debt, Math.min(debt + moreDebt, Ticks.CENTURY));
    }

    @Override
    boolean refund(long permits, long cost, long takenAt, long freshAt, long now) {
        Ticks ticks = limit.ticks;
        // freshAt can include the takes of other threads, but no take leaves more debt than its limit tolerates.
        long ownFullAt = Math.min(ticks.at(freshAt), ticks.at(takenAt) + ticks.of(tolerated(limit, cost) + cost));
        long notRefilled = Math.min(ticks.of(permits), ownFullAt - ticks.at(now));
        while (true) {
            long seen = fullAt;
            if (seen < 0) {
                return false;
            }
            // A place in the middle of a queue stays empty. A refund would shorten the queue, and the next caller
            // would get the same moment as the last one in it.
            boolean queuedBehind = seen > ownFullAt && (takenAt > now || limit.isLeaky());
            if (notRefilled <= 0
                    || queuedBehind
                    || FULL_AT.compareAndSet(this, seen, Math.max(0, seen - notRefilled))) {
                return true;
            }
        }
    }

    @Override
    long remaining(Limit asked, long at) {
        return (limit.isLeaky() ? 1 : asked.burst()) - inUse(at);
    }

    private long inUse(long at) {
        long debt = Math.max(0, lastFullAt() - limit.ticks.at(at));
        return -Math.floorDiv(-debt, limit.ticks.perPermit);
    }

    @Override
    boolean describe(long now, Usage.Charges out) {
        long permits = inUse(now);
        if (permits > 0) {
            out.add(limit.ticks.startOf(Math.max(0, lastFullAt() - limit.ticks.of(permits))), permits);
        }
        return true;
    }

    @Override
    void write(long now, LongConsumer out) {
        out.accept(lastFullAt());
    }

    @Override
    LimitState read(LongSupplier in, long from, long to) {
        fullAt = Math.max(0, in.getAsLong() - limit.ticks.at(from) + limit.ticks.at(to));
        return this;
    }

    @Override
    long freshAt() {
        return limit.ticks.startOf(lastFullAt());
    }

    @Override
    long freshAfter(Limit asked, long permits, long at) {
        // A full bucket has no debt at its old rate, so the charge would move it to the new one.
        return freshAt() <= at && !isUnder(asked)
                ? new TokenBucket(asked).freshAfter(asked, permits, at)
                : limit.ticks.startOf(fullAfter(lastFullAt(), limit.ticks.of(permits), limit.ticks.at(at)));
    }

    /**
     * A faster limit takes over at once. A slower one waits until the debt has drained enough for it to grant the
     * cost, so that a big allowance, once spent, is not paid off for years at a small one's rate. The debt is
     * always converted as it stands now: converting what will be left later would forgive the rest to a client who
     * moves straight back.
     */
    @Override
    LimitState moveTo(Limit asked, long cost, long now, long latest) {
        if (isUnder(asked) || latest < now) {
            return this;
        }
        if (asked.permits() < limit.permits() && movesAt(asked, cost, latest - now) > now) {
            return this;
        }
        long last;
        do {
            last = fullAt;
        } while (!FULL_AT.compareAndSet(this, last, ~last));
        TokenBucket successor = new TokenBucket(asked);
        successor.fullAt = asked.ticks.at(now) + inTicksOf(asked, Math.max(0, last - limit.ticks.at(now)));
        successor.inheritNoteOf(this);
        return successor;
    }

    private long inTicksOf(Limit asked, long debt) {
        return BigInteger.valueOf(debt)
                .multiply(BigInteger.valueOf(asked.ticks.perPermit))
                .add(BigInteger.valueOf(limit.ticks.perPermit - 1))
                .divide(BigInteger.valueOf(limit.ticks.perPermit))
                .min(BigInteger.valueOf(Ticks.CENTURY))
                .longValue();
    }

    /** Returns the tick at which it is full again, even once it has been retired. */
    private long lastFullAt() {
        long seen = fullAt;
        return seen < 0 ? ~seen : seen;
    }
}
