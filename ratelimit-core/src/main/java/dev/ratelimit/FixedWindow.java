package dev.ratelimit;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;

/**
 * Counts in windows aligned to the wall clock. The count is one number, the mark: the window's start on the wall clock
 * plus its permits. That is unambiguous, because no limit has more permits than its period has nanoseconds.
 *
 * <p>The times that come in and go out are those of the monotonic clock, as for every state. A mark and the correction
 * between the two clocks have to change together, so when the wall clock is set, this retires and has a successor.
 */
final class FixedWindow extends LimitState {

    private static final VarHandle MARK = field(MethodHandles.lookup(), "mark", long.class);
    private static final long UNUSED = Long.MIN_VALUE;
    private static final long RETIRED = Long.MAX_VALUE;

    /** See {@link TimeSource#correctionNanos}. */
    final long correction;

    /** When a correction last skipped to a later window. What was taken before then is not part of the count. */
    private final long skippedAt;

    private volatile long mark;

    /** The mark at retirement, which is published by the write of {@link #RETIRED}. */
    private long lastMark;

    FixedWindow(Limit limit, long correction) {
        this(limit, correction, Long.MIN_VALUE, UNUSED);
    }

    private FixedWindow(Limit limit, long correction, long skippedAt, long mark) {
        super(limit);
        this.correction = correction;
        this.skippedAt = skippedAt;
        this.mark = mark;
    }

    @Override
    long take(Limit asked, long cost, long now, long earliest, long latest, boolean spend) {
        Windows windows = asked.windows;
        long room = asked.permits() - cost;
        long earliestWindow = windows.start(earliest + correction);
        while (true) {
            long seen = mark;
            if (seen == RETIRED) {
                return RETRY;
            }
            long window = earliestWindow;
            if (seen > window + room) {
                window = windows.start(seen);
                window = seen > window + room ? windows.end(seen) : window;
            }
            long at = Math.max(earliest, window - correction);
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
    boolean charge(long permits, long at, long now) {
        long start = limit.windows.start(at + correction);
        long end = limit.windows.end(at + correction);
        noteTake(now);
        while (true) {
            long seen = mark;
            // The count stops at the window's length. Any more would be read as use of the next window.
            long charged = Math.max(start, Math.min(Math.max(seen, start) + permits, end));
            if (seen > end || MARK.compareAndSet(this, seen, charged)) {
                return seen != RETIRED;
            }
        }
    }

    @Override
    boolean describe(long now, Usage.Charges out) {
        long seen = currentMark();
        if (freshAt() > now) {
            long start = limit.windows.start(seen - 1);
            out.add(start - correction, seen - start);
        }
        return true;
    }

    @Override
    void write(long now, LongConsumer out) {
        out.accept(currentMark());
    }

    @Override
    LimitState read(LongSupplier in, long from, long to) {
        FixedWindow written = new FixedWindow(limit, correction + from - to, Long.MIN_VALUE, in.getAsLong());
        return from == to ? written : written.correctedTo(correction, to);
    }

    @Override
    boolean refund(long permits, long cost, long takenAt, long freshAt, long now) {
        if (takenAt < skippedAt) {
            return true;
        }
        long start = limit.windows.start(takenAt + correction);
        long end = limit.windows.end(takenAt + correction);
        while (true) {
            long seen = mark;
            if (seen < start + permits || seen > end || MARK.compareAndSet(this, seen, seen - permits)) {
                return seen != RETIRED;
            }
        }
    }

    @Override
    long remaining(Limit asked, long at) {
        long start = asked.windows.start(at + correction);
        return asked.permits() - (Math.max(currentMark(), start) - start);
    }

    @Override
    long freshAt() {
        long seen = currentMark();
        return seen == UNUSED ? UNUSED : limit.windows.end(seen - 1) - correction;
    }

    @Override
    long freshAfter(Limit asked, long permits, long at) {
        return Math.max(freshAt(), limit.windows.end(at + correction) - correction);
    }

    @Override
    int bytes() {
        return 64;
    }

    /** Retires this, and returns the state that carries its count on under another correction. Call it only once. */
    FixedWindow correctedTo(long next, long now) {
        do {
            lastMark = mark;
        } while (!MARK.compareAndSet(this, lastMark, RETIRED));
        long left = limit.windows.start(now + correction);
        long entered = limit.windows.start(now + next);
        FixedWindow successor = new FixedWindow(
                limit,
                next,
                entered > left ? now : skippedAt,
                entered < left ? markSetBack(left, entered, next - correction) : lastMark);
        successor.inheritNoteOf(this);
        return successor;
    }

    /**
     * Returns the mark once the wall clock has gone back from one window to an earlier one. A mark that stayed ahead of
     * the clock would read as a queue, and refuse every call until the clock had caught up.
     */
    private long markSetBack(long left, long entered, long step) {
        Windows windows = limit.windows;
        long following = windows.end(entered);
        if (lastMark < left) {
            // The count had lapsed. It applies again only if the clock is back in its window.
            return lastMark < following ? lastMark : UNUSED;
        }
        long from = windows.start(lastMark);
        // The count of the present goes back with the clock. A real queue keeps its length, and stays ahead of it.
        long to = from == left ? entered : Math.max(following, windows.start(from + step));
        return Math.min(to + (lastMark - from), windows.end(to));
    }

    /** Returns its mark, even once it has been retired. */
    private long currentMark() {
        long seen = mark;
        return seen == RETIRED ? lastMark : seen;
    }
}
