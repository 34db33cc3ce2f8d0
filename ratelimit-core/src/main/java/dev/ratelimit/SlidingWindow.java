package dev.ratelimit;

/**
 * The exact sliding window: a log of the calls that still count, oldest first, in a ring that grows with use. An entry
 * is a time and the running total of permits, so a costly call is no bigger than a cheap one.
 */
final class SlidingWindow extends LimitState {

    /** Pairs of time and running total. The number of pairs is a power of two. */
    private long[] ring = new long[4];

    private int head;
    private int size;

    /** The running total before the oldest entry. */
    private long lapsed;

    /** When the last forgotten entry lapsed. Its room is not there any earlier, whatever a clock says afterwards. */
    private long lapsedAt;

    SlidingWindow(Limit limit) {
        super(limit);
    }

    @Override
    synchronized long take(Limit asked, long cost, long now, long earliest, long latest, boolean spend) {
        long period = asked.periodNanos;
        forgetLapsed(now);
        long mustLapse = total(size - 1) + cost - asked.permits();
        long at = mustLapse <= lapsed ? earliest : Math.max(earliest, time(firstAtLeast(1, mustLapse)) + period);
        if (spend && at <= latest) {
            append(cost, now, at);
        }
        return at;
    }

    @Override
    synchronized boolean charge(long permits, long now) {
        forgetLapsed(now);
        append(permits, now, now);
        return true;
    }

    private void forgetLapsed(long now) {
        while (size > 0 && time(0) + limit.periodNanos <= now) {
            lapsed = total(0);
            lapsedAt = time(0) + limit.periodNanos;
            head += 2;
            size--;
        }
    }

    private void append(long permits, long now, long at) {
        noteTake(now);
        if (2 * size == ring.length) {
            grow();
        }
        // The log must stay in order, so a call may be logged late. That only makes it count for longer.
        long notBefore = size == 0 ? lapsedAt : Math.max(lapsedAt, time(size - 1));
        set(size, Math.max(at, notBefore), total(size - 1) + permits);
        size++;
    }

    @Override
    synchronized boolean refund(long permits, long cost, long takenAt, long freshAt, long now) {
        if (takenAt + limit.periodNanos <= Math.max(now, lapsedAt)) {
            return true;
        }
        int own = firstAtLeast(0, takenAt);
        while (own < size && total(own) - total(own - 1) != cost) {
            own++;
        }
        if (own < size) {
            int removed = permits == cost ? 1 : 0;
            size -= removed;
            for (int i = own; i < size; i++) {
                set(i, time(i + removed), total(i + removed) - permits);
            }
        }
        return true;
    }

    @Override
    synchronized long remaining(Limit asked, long at) {
        int firstCounted = firstAtLeast(0, at - asked.periodNanos + 1);
        return asked.permits() - (total(size - 1) - total(firstCounted - 1));
    }

    @Override
    synchronized long freshAt() {
        return size == 0 ? Long.MIN_VALUE : time(size - 1) + limit.periodNanos;
    }

    @Override
    long freshAfter(Limit asked, long permits, long at) {
        return Math.max(freshAt(), at + limit.periodNanos);
    }

    @Override
    int bytes() {
        return bytesOf(ring.length);
    }

    @Override
    int mostBytes() {
        return bytesOf(Math.max(4, 4 * Integer.highestOneBit(Math.max(0, (int) limit.permits() - 1))));
    }

    private int bytesOf(int ringLength) {
        return super.bytes() + 16 + Long.BYTES * ringLength;
    }

    /** Returns the first entry whose time (column 0) or total (column 1) is at least a value, or else the size. */
    private int firstAtLeast(int column, long value) {
        if (size == 0 || get(0, column) >= value) {
            return 0;
        }
        int low = 1;
        int high = size;
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (get(middle, column) >= value) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        return low;
    }

    private void grow() {
        long[] larger = new long[2 * ring.length];
        for (int i = 0; i < size; i++) {
            larger[2 * i] = time(i);
            larger[2 * i + 1] = total(i);
        }
        ring = larger;
        head = 0;
    }

    private long time(int entry) {
        return get(entry, 0);
    }

    private long total(int entry) {
        return entry < 0 ? lapsed : get(entry, 1);
    }

    private long get(int entry, int column) {
        return ring[slot(entry) + column];
    }

    private void set(int entry, long time, long total) {
        ring[slot(entry)] = time;
        ring[slot(entry) + 1] = total;
    }

    private int slot(int entry) {
        return (head + 2 * entry) & (ring.length - 1);
    }
}
