package dev.ratelimit;

import java.util.function.LongConsumer;
import java.util.function.LongSupplier;

/**
 * The exact sliding window: a log of the calls that still count, oldest first, in a ring that grows with use. An entry
 * is a time and the running total of permits, so a costly call is no bigger than a cheap one.
 */
final class SlidingWindow extends LimitState {

    private static final int MOST_DESCRIBED = 16;

    /** Debts and queues can make a log longer than its limit. Of the entries before these, only the sum is written. */
    private static final int MOST_WRITTEN_BEYOND_LIMIT = 1000;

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
    synchronized boolean charge(long permits, long at, long now) {
        forgetLapsed(now);
        if (permits < 0) {
            uncharge(-permits, at);
        } else if (at == now) {
            append(permits, now, now);
        } else if (at + limit.periodNanos > now) {
            insert(firstAtLeast(0, at + 1), at, permits);
        }
        return true;
    }

    private void uncharge(long permits, long at) {
        long left = permits;
        for (int entry = firstAtLeast(0, at); left > 0 && entry < size && time(entry) == at; ) {
            long taken = Math.min(left, costOf(entry));
            reduce(entry, taken);
            left -= taken;
        }
    }

    @Override
    synchronized boolean describe(long now, Usage.Charges out) {
        int first = firstCounted(now);
        int count = size - first;
        int groups = Math.min(count, MOST_DESCRIBED);
        for (int group = 1, before = first - 1; group <= groups; group++) {
            int last = first - 1 + count * group / groups;
            out.add(time(last), total(last) - total(before));
            before = last;
        }
        return groups == count;
    }

    @Override
    synchronized void write(long now, LongConsumer out) {
        int counted = firstCounted(now);
        int first = Math.max(counted, size - (int) limit.permits() - MOST_WRITTEN_BEYOND_LIMIT);
        out.accept(size - first);
        for (int i = first; i < size; i++) {
            out.accept(i == first ? time(i) : time(i) - time(i - 1));
            out.accept(i == first ? total(i) - total(counted - 1) : costOf(i));
        }
    }

    @Override
    synchronized LimitState read(LongSupplier in, long from, long to) {
        long time = to - from;
        for (long left = in.getAsLong(); left > 0; left--) {
            time += in.getAsLong();
            insert(size, time, in.getAsLong());
        }
        return this;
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
        // Calls are logged in their order, so one may be logged late. That only makes it count for longer.
        long notBefore = size == 0 ? lapsedAt : Math.max(lapsedAt, time(size - 1));
        insert(size, Math.max(at, notBefore), permits);
    }

    private void insert(int entry, long time, long permits) {
        if (2 * size == ring.length) {
            grow();
        }
        for (int i = size; i > entry; i--) {
            set(i, time(i - 1), total(i - 1) + permits);
        }
        set(entry, time, total(entry - 1) + permits);
        size++;
    }

    /** Takes permits off an entry, and removes it if they were all that it had. */
    private void reduce(int entry, long permits) {
        int removed = permits == costOf(entry) ? 1 : 0;
        size -= removed;
        for (int i = entry; i < size; i++) {
            set(i, time(i + removed), total(i + removed) - permits);
        }
    }

    @Override
    synchronized boolean refund(long permits, long cost, long takenAt, long freshAt, long now) {
        if (takenAt + limit.periodNanos <= Math.max(now, lapsedAt)) {
            return true;
        }
        int own = firstAtLeast(0, takenAt);
        while (own < size && costOf(own) != cost) {
            own++;
        }
        if (own < size) {
            reduce(own, permits);
        }
        return true;
    }

    @Override
    synchronized long remaining(Limit asked, long at) {
        return asked.permits() - (total(size - 1) - total(firstCounted(at) - 1));
    }

    private int firstCounted(long at) {
        return firstAtLeast(0, at - limit.periodNanos + 1);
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

    private long costOf(int entry) {
        return total(entry) - total(entry - 1);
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
