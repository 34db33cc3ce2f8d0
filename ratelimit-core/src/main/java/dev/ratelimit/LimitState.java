package dev.ratelimit;

import dev.ratelimit.Decision.Quota;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One client's count under one period and algorithm. Each algorithm is a subclass, safe to share between threads.
 *
 * <p>A state never reads a clock. Times are epoch nanoseconds, and a place in a queue is simply permits taken at a
 * moment still to come. Costs are from 1 to the limit's burst. One that is not spent may be less, and then asks how
 * much debt there is.
 */
abstract class LimitState {

    /** From {@link #take}: this state is being replaced, so find it again. */
    static final long RETRY = Long.MIN_VALUE;

    private static final VarHandle LAST_SLICE = field(MethodHandles.lookup(), "lastSlice", int.class);

    private static final long BACK_OFF_NANOS = 2500;
    private static final int MOST_BACK_OFF_READINGS = 96;

    /** Slices of time last a millisecond, so a busy state seldom has to note a new one. */
    private static final int SLICE_BITS = 20;

    /** Slice numbers wrap around, so only the next 18 minutes of them count as later. */
    private static final int LATER_SLICES = 1 << 20;

    /** The limit that last used this state. Others of its period and algorithm may be passed in. */
    Limit limit;

    volatile @Nullable LimitState next;

    /** The latest slice of time in which permits were taken. An int, because that fits in the object's padding. */
    private volatile int lastSlice;

    LimitState(Limit limit) {
        this.limit = limit;
    }

    static LimitState of(Limit limit) {
        return of(limit, 0);
    }

    /** Returns a new state for a clock with this {@link TimeSource#correctionNanos}. */
    static LimitState of(Limit limit, long correction) {
        return switch (limit.algorithm()) {
            case TOKEN_BUCKET, LEAKY_BUCKET -> new TokenBucket(limit);
            case FIXED_WINDOW -> new FixedWindow(limit, correction);
            case SLIDING_WINDOW -> new SlidingWindow(limit);
            case SLIDING_COUNTER -> new SlidingCounter(limit);
        };
    }

    /**
     * Returns the first moment from {@code earliest} on at which the permits fit, and if told to spend, takes them
     * provided that is no later than {@code latest}. What has lapsed by {@code now} may be forgotten.
     */
    abstract long take(Limit asked, long cost, long now, long earliest, long latest, boolean spend);

    /**
     * Adds permits that were spent at a moment, whether or not they fit and as far as they still count. What does not fit
     * is debt, which refills or lapses like any other use. Negative permits undo such a charge.
     *
     * @return false if this state is being replaced
     */
    abstract boolean charge(long permits, long at, long now);

    /** Gives charges that would lead to this state, oldest first. Returns false if some are dated late to keep them few. */
    abstract boolean describe(long now, Usage.Charges out);

    /** Writes what still counts. */
    abstract void write(long now, LongConsumer out);

    /** Returns the state that was written, with its moment {@code from} dated {@code to}. Call it on a new state. */
    abstract LimitState read(LongSupplier in, long from, long to);

    /**
     * Returns some or all permits of a take, as far as they still count against the client.
     *
     * @param freshAt what {@link #freshAt} said just after the take
     * @return false if this state is being replaced
     */
    abstract boolean refund(long permits, long cost, long takenAt, long freshAt, long now);

    /** Returns how many single permits fit at a moment. Less than zero is debt. */
    abstract long remaining(Limit asked, long at);

    /** Returns the moment from which this equals a new state. */
    abstract long freshAt();

    /** Returns what {@link #freshAt} would say if permits were charged at a moment. */
    abstract long freshAfter(Limit asked, long permits, long at);

    /**
     * Describes a limit at a moment, as if the held permits were charged then. Returns null if it is being replaced.
     *
     * @param held less any credit, so it may be negative
     */
    final @Nullable Quota quota(Limit asked, long held, long at) {
        long remaining = Math.max(0, remaining(asked, at) - held);
        long nextAt = at;
        if (held >= asked.burst()) {
            nextAt = freshAfter(asked, 1, at);
        } else if (remaining == 0) {
            // A queued decision describes a moment still to come, which must not be taken for the present.
            nextAt = take(asked, held + 1, Long.MIN_VALUE, at, Long.MIN_VALUE, false);
        }
        long freshAt = held > 0 ? freshAfter(asked, held, at) : freshAt();
        return nextAt == RETRY ? null : new Quota(asked, remaining, nextAt - at, Math.max(at, freshAt) - at);
    }

    /** Returns whether permits may have been taken on a clock reading later than {@code now}. */
    final boolean mayBeAheadOf(long now) {
        return reaches(lastSlice, now);
    }

    /** Notes the clock reading of a take. Call it before the take, so that a thread that sees the take sees the note. */
    final void noteTake(long now) {
        int seen = lastSlice;
        while (!reaches(seen, now) && !LAST_SLICE.compareAndSet(this, seen, (int) (now >> SLICE_BITS))) {
            seen = lastSlice;
        }
    }

    final void inheritNoteOf(LimitState predecessor) {
        lastSlice = predecessor.lastSlice;
    }

    private static boolean reaches(int slice, long now) {
        return Integer.compareUnsigned(slice - (int) (now >> SLICE_BITS), LATER_SLICES) < 0;
    }

    /** Returns about how much heap this takes. */
    int bytes() {
        return 48;
    }

    /** Returns about how much heap this takes once its limit is used up, one permit at a time. */
    int mostBytes() {
        return bytes();
    }

    /** Returns the state that carries this usage on under {@code asked}, for a cost to be taken by {@code latest}. */
    LimitState moveTo(Limit asked, long cost, long now, long latest) {
        if (latest >= now) {
            limit = asked;
        }
        return this;
    }

    @SuppressWarnings("ReferenceEquality") // An equal copy only takes the slower way, through moveTo.
    final boolean isUnder(Limit asked) {
        return limit == asked;
    }

    /** Returns atomic access to a field of the class that made {@code lookup}. */
    static VarHandle field(MethodHandles.Lookup lookup, String name, Class<?> type) {
        try {
            return lookup.findVarHandle(lookup.lookupClass(), name, type);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(name, e);
        }
    }

    /**
     * Waits for a moment after a lost compare-and-set, so that the winner gets a run of turns with the cache line to
     * itself. It spins, because the shortest park takes 70 µs, and an event loop must not park at all.
     */
    static void backOff() {
        long start = System.nanoTime();
        long waited = 0;
        // The count ends it where the clock is coarse, or stands still as it does under a model checker.
        for (int i = 0; i < MOST_BACK_OFF_READINGS && waited < BACK_OFF_NANOS; i++) {
            waited = System.nanoTime() - start;
        }
    }
}
