package dev.ratelimit;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.math.BigInteger;

/**
 * The token bucket and the leaky bucket, which differ only in how much debt they tolerate (the generic cell rate
 * algorithm). The whole state is the tick at which the bucket will be full again.
 *
 * <p>Ticks mean nothing under another rate, so a bucket never changes its limit: it retires, and hands its debt in
 * permits to a successor.
 */
final class TokenBucket extends Meter {

    private static final VarHandle FULL_AT = word(MethodHandles.lookup(), "fullAt");

    /** Once retired, the complement of its last value, which is negative. */
    private volatile long fullAt;

    TokenBucket(Limit limit) {
        super(limit);
    }

    @Override
    long take(Limit asked, long cost, long now, long earliest, long latest) {
        Ticks ticks = limit.ticks;
        long tolerated = tolerated(asked, cost);
        long earliestTick = ticks.at(earliest);
        while (true) {
            long seen = fullAt;
            if (seen < 0) {
                return RETRY;
            }
            long fitsAt = seen - tolerated;
            long at = fitsAt <= earliestTick ? earliest : ticks.startOf(fitsAt);
            if (at > latest) {
                return at;
            }
            if (!isUnder(asked)) {
                return RETRY;
            }
            if (FULL_AT.compareAndSet(this, seen, Math.max(seen, earliestTick) + cost * ticks.perPermit)) {
                return at;
            }
            backOff();
        }
    }

    /** Returns the most debt, in this bucket's ticks, at which {@code asked} still grants the cost. */
    private long tolerated(Limit asked, long cost) {
        long permits = asked.algorithm() == Algorithm.LEAKY_BUCKET ? 0 : asked.burst() - cost;
        return Math.min(permits, limit.ticks.maxPermits) * limit.ticks.perPermit;
    }

    @Override
    boolean giveBack(long cost, long takenAt, long freshAt, long now) {
        Ticks ticks = limit.ticks;
        long ownFullAt = ticks.at(freshAt);
        long notRefilled = Math.min(Math.min(cost, ticks.maxPermits) * ticks.perPermit, ownFullAt - ticks.at(now));
        while (true) {
            long seen = fullAt;
            if (seen < 0) {
                return false;
            }
            // A slot in the middle of a queue stays empty: the last one would be given out twice in its place.
            boolean queuedBehind = seen > ownFullAt && (takenAt > now || isLeaky());
            if (notRefilled <= 0
                    || queuedBehind
                    || FULL_AT.compareAndSet(this, seen, Math.max(0, seen - notRefilled))) {
                return true;
            }
        }
    }

    @Override
    long remaining(Limit asked, long at) {
        long debt = Math.max(0, settled() - limit.ticks.at(at));
        long inUse = -Math.floorDiv(-debt, limit.ticks.perPermit);
        return (isLeaky() ? 1 : asked.burst()) - inUse;
    }

    @Override
    long freshAt() {
        return limit.ticks.startOf(settled());
    }

    @Override
    boolean isAheadOf(long now) {
        return fullAt > limit.ticks.at(now) + tolerated(limit, 1) + limit.ticks.perPermit;
    }

    /**
     * A faster limit takes over at once. A slower one waits until the debt has drained enough for it to grant the
     * cost, so that a big allowance, once spent, is not paid off for years at a small one's rate.
     */
    @Override
    Meter moveTo(Limit asked, long cost, long now, long latest) {
        if (isUnder(asked) || latest < now) {
            return this;
        }
        long at = asked.permits() >= limit.permits() ? now : take(asked, cost, now, now, Long.MIN_VALUE);
        if (at > latest) {
            return this;
        }
        long last;
        do {
            last = fullAt;
        } while (!FULL_AT.compareAndSet(this, last, ~last));
        TokenBucket successor = new TokenBucket(asked);
        successor.fullAt = asked.ticks.at(at) + inTicksOf(asked, Math.max(0, last - limit.ticks.at(at)));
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

    private long settled() {
        long seen = fullAt;
        return seen < 0 ? ~seen : seen;
    }

    private boolean isLeaky() {
        return limit.algorithm() == Algorithm.LEAKY_BUCKET;
    }
}
