package dev.ratelimit;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/**
 * Counts in windows aligned to the clock. The whole state is one number: the window's start plus its count. That is
 * unambiguous, because no limit has more permits than its period has nanoseconds.
 */
final class FixedWindow extends LimitState {

    private static final VarHandle MARK = field(MethodHandles.lookup(), "mark", long.class);
    private static final long UNUSED = Long.MIN_VALUE;

    private volatile long mark = UNUSED;

    FixedWindow(Limit limit) {
        super(limit);
    }

    @Override
    long take(Limit asked, long cost, long now, long earliest, long latest, boolean spend) {
        Windows windows = asked.windows;
        long room = asked.permits() - cost;
        long earliestWindow = windows.start(earliest);
        while (true) {
            long seen = mark;
            long window = earliestWindow;
            if (seen > window + room) {
                window = windows.start(seen);
                window = seen > window + room ? windows.end(seen) : window;
            }
            long at = Math.max(earliest, window);
            if (!spend || at > latest) {
                return at;
            }
            noteTake(now);
            if (MARK.compareAndSet(this, seen, Math.max(seen, window) + cost)) {
                return at;
            }
            backOff();
        }
    }

    @Override
    boolean charge(long permits, long now) {
        long start = limit.windows.start(now);
        long end = limit.windows.end(now);
        noteTake(now);
        while (true) {
            long seen = mark;
            // The count stops at the window's length. Any more would be read as use of the next window.
            if (seen >= end || MARK.compareAndSet(this, seen, Math.min(Math.max(seen, start) + permits, end))) {
                return true;
            }
        }
    }

    @Override
    boolean refund(long permits, long cost, long takenAt, long freshAt, long now) {
        long start = limit.windows.start(takenAt);
        long end = limit.windows.end(takenAt);
        while (true) {
            long seen = mark;
            if (seen < start + permits || seen > end || MARK.compareAndSet(this, seen, seen - permits)) {
                return true;
            }
        }
    }

    @Override
    long remaining(Limit asked, long at) {
        long start = asked.windows.start(at);
        return asked.permits() - (Math.max(mark, start) - start);
    }

    @Override
    long freshAt() {
        long seen = mark;
        return seen == UNUSED ? UNUSED : limit.windows.end(seen - 1);
    }

    @Override
    long freshAfter(Limit asked, long permits, long at) {
        return Math.max(freshAt(), limit.windows.end(at));
    }
}
