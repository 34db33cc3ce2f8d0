package dev.ratelimit;

import java.util.function.LongConsumer;
import java.util.function.LongSupplier;

/** Estimates a sliding window from two counts, as if the previous window's permits had been taken evenly. */
final class SlidingCounter extends LimitState {

    private long start;
    private long previous;
    private long current;

    SlidingCounter(Limit limit) {
        super(limit);
    }

    @Override
    synchronized long take(Limit asked, long cost, long now, long earliest, long latest, boolean spend) {
        long period = asked.periodNanos;
        long window = windowOf(earliest);
        long room = asked.permits() - cost - currentIn(window);
        if (room < 0) {
            window += period;
            room = asked.permits() - cost;
        }
        long before = previousIn(window);
        // The previous window's share falls to nothing over this one. It has to fall as far as the room that is left.
        long fitsAt = before <= room ? window : window + period - Fraction.floorOf(room, period, before);
        long at = Math.max(earliest, fitsAt);
        if (spend && at <= latest) {
            add(cost, now, at);
        }
        return at;
    }

    @Override
    synchronized boolean charge(long permits, long at, long now) {
        if (permits < 0) {
            // A later window than the counted one has nothing to give back.
            return at - start >= limit.periodNanos || refund(-permits, -permits, at, at, now);
        } else if (at >= Math.min(start, now - now % limit.periodNanos)) {
            add(permits, now, at);
        } else if (at >= start - limit.periodNanos) {
            previous += permits;
        }
        return true;
    }

    @Override
    synchronized boolean describe(long now, Usage.Charges out) {
        if (previous > 0) {
            out.add(start - limit.periodNanos, previous);
        }
        if (current > 0) {
            out.add(start, current);
        }
        return true;
    }

    @Override
    synchronized void write(long now, LongConsumer out) {
        out.accept(start / limit.periodNanos);
        out.accept(previous);
        out.accept(current);
    }

    @Override
    synchronized LimitState read(LongSupplier in, long from, long to) {
        long period = limit.periodNanos;
        start = in.getAsLong() * period;
        previous = in.getAsLong();
        current = in.getAsLong();
        if (start > from) {
            // A window that callers have queued for moves to the next true start.
            start = -Math.floorDiv(from - to - start, period) * period;
        } else if (from != to) {
            // The true window may be further along, where the previous count would weigh less.
            current = limit.permits() - remaining(limit, from);
            previous = 0;
            start = to - to % period;
        }
        return this;
    }

    private void add(long permits, long now, long at) {
        noteTake(now);
        long window = windowOf(at);
        long count = currentIn(window) + permits;
        previous = previousIn(window);
        current = count;
        start = window;
    }

    @Override
    synchronized boolean refund(long permits, long cost, long takenAt, long freshAt, long now) {
        if (takenAt >= start) {
            current = Math.max(0, current - permits);
        } else if (takenAt >= start - limit.periodNanos) {
            previous = Math.max(0, previous - permits);
        }
        return true;
    }

    @Override
    synchronized long remaining(Limit asked, long at) {
        long window = windowOf(at);
        if (at < window) {
            // Callers have queued for a later window, and no credit gets past them.
            return Long.MIN_VALUE / 2;
        }
        long before = previousIn(window);
        return asked.permits() - currentIn(window) - before + Fraction.floorOf(before, at - window, asked.periodNanos);
    }

    @Override
    synchronized long freshAt() {
        return start + (current > 0 ? 2 : previous > 0 ? 1 : 0) * limit.periodNanos;
    }

    @Override
    synchronized long freshAfter(Limit asked, long permits, long at) {
        return windowOf(at) + 2 * limit.periodNanos;
    }

    /** Returns the start of the window around a moment, or of the counted one if that is later. */
    private long windowOf(long time) {
        long period = limit.periodNanos;
        return time - start < period ? start : time - time % period;
    }

    private long currentIn(long window) {
        return window == start ? current : 0;
    }

    private long previousIn(long window) {
        return window == start ? previous : currentIn(window - limit.periodNanos);
    }
}
