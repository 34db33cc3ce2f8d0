package dev.ratelimit;

import dev.ratelimit.Decision.Quota;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one client has used. This is the part that a store keeps per key; applications want {@link RateLimiter}.
 *
 * <p>Limits come with each call and may change between calls. Usage carries over between limits of equal period and
 * algorithm, and any other limit keeps a count of its own. Safe to share between threads. All times are nanoseconds.
 */
public class Usage {

    /** Keeps the end of the longest queue, plus the slowest refill, within the range of a {@code long}. */
    private static final long MAX_WAIT = Ticks.CENTURY / 2;

    /** A linked list, because most clients have one meter and an array would double its size. */
    private volatile @Nullable Meter meters;

    /** Creates the usage of a client that has used nothing. */
    public Usage() {}

    /**
     * Takes permits if they are there now, without allocating.
     *
     * @param now a recent reading of {@code time}
     * @return 0 if they were taken, otherwise the wait for them or {@link Decision#NEVER}
     */
    public final long tryTake(Limits limits, long cost, long now, TimeSource time) {
        long at = now;
        while (true) {
            long wait = reserve(limits, cost, at, 0);
            long retryAt = wait == 0 ? at : secondReading(at, wait, time);
            if (retryAt == at) {
                return wait;
            }
            at = retryAt;
        }
    }

    /**
     * Takes permits, now or as a place in the queue up to {@code maxWait} ahead. The caller does the waiting.
     *
     * @param now a recent reading of {@code time}
     */
    public final Decision take(Limits limits, long cost, long maxWait, long now, TimeSource time) {
        long patience = Math.max(0, Math.min(maxWait, MAX_WAIT));
        long at = now;
        while (true) {
            long wait = reserve(limits, cost, at, patience);
            if (wait <= patience) {
                return report(limits, true, at + wait, wait);
            }
            long retryAt = secondReading(at, wait - patience, time);
            if (retryAt == at) {
                return report(limits, false, at, wait);
            }
            at = retryAt;
        }
    }

    /** Returns what {@link #tryTake} would, and takes nothing. */
    public final long waitFor(Limits limits, long cost, long now) {
        return reserve(limits, cost, now, -1);
    }

    /** Reports whether the permits are there now, and takes nothing. */
    public final Decision look(Limits limits, long cost, long now) {
        long wait = waitFor(limits, cost, now);
        return report(limits, wait == 0, now, wait);
    }

    /** Undoes the {@link #take} that returned {@code granted}, as far as its permits still count. */
    public final void giveBack(Limits limits, long cost, Decision granted, long now) {
        for (int i = 0; i < limits.each.length; i++) {
            long freshAt = granted.epochNanos() + granted.quotas().get(i).resetNanos();
            giveBack(limits, i, cost, granted.epochNanos(), freshAt, now);
        }
    }

    /** Returns the moment from which this equals a new {@code Usage} and can be forgotten. */
    public final long freshAt() {
        long latest = Long.MIN_VALUE;
        for (Meter meter = meters; meter != null; meter = meter.next) {
            latest = Math.max(latest, meter.freshAt());
        }
        return latest;
    }

    /** Returns whether at least half of some limit is used up. */
    public final boolean isHalfSpent(long now) {
        for (Meter meter = meters; meter != null; meter = meter.next) {
            Limit limit = meter.limit;
            if (meter.freshAt() > now && meter.remaining(limit, now) <= limit.burst() / 2) {
                return true;
            }
        }
        return false;
    }

    /** Returns about how much heap the counts take. */
    public final int bytes() {
        int bytes = 0;
        for (Meter meter = meters; meter != null; meter = meter.next) {
            bytes += meter.bytes();
        }
        return bytes;
    }

    /** Returns the wait for the permits, and has taken them if that is at most {@code maxWait}. */
    private long reserve(Limits limits, long cost, long now, long maxWait) {
        if (cost < 0) {
            throw new IllegalArgumentException("Permits must not be negative, but were " + cost);
        }
        if (!limits.canFit(cost)) {
            return Decision.NEVER;
        }
        if (cost == 0 || limits.isUnlimited()) {
            return 0;
        }
        long latest = now + maxWait;
        if (limits.each.length == 1) {
            return take(limits, 0, cost, now, now, latest, true) - now;
        }
        while (true) {
            // Looking first means that a refusal writes nothing, and that all limits are charged for the same moment.
            long at = now;
            for (int i = 1; i < limits.each.length; i++) {
                at = take(limits, i, cost, now, at, latest, false);
            }
            at = take(limits, 0, cost, now, at, latest, true);
            if (at > latest || takeFromTheRest(limits, cost, now, at)) {
                return at - now;
            }
        }
    }

    private boolean takeFromTheRest(Limits limits, long cost, long now, long at) {
        for (int i = 1; i < limits.each.length; i++) {
            if (take(limits, i, cost, now, at, at, true) != at) {
                for (int taken = 0; taken < i; taken++) {
                    giveBack(limits, taken, cost, at, meter(limits, taken).freshAt(), now);
                }
                return false;
            }
        }
        return true;
    }

    private long take(Limits limits, int index, long cost, long now, long earliest, long latest, boolean spend) {
        long at;
        do {
            at = meter(limits, index, cost, now, latest).take(limits.each[index], cost, now, earliest, latest, spend);
        } while (at == Meter.RETRY);
        return at;
    }

    private void giveBack(Limits limits, int index, long cost, long takenAt, long freshAt, long now) {
        while (!meter(limits, index).giveBack(cost, takenAt, freshAt, now)) {
            Thread.onSpinWait();
        }
    }

    /**
     * A thread can read the clock and then be overtaken by one that read it later. Its refusal may then be owed to the
     * old reading alone, so it reads the clock again.
     *
     * @return the new reading if the permits have come due by then, and otherwise {@code now}
     */
    private long secondReading(long now, long dueIn, TimeSource time) {
        for (Meter meter = meters; meter != null; meter = meter.next) {
            if (meter.mayBeAheadOf(now)) {
                long later = time.epochNanos();
                return later - now >= dueIn ? later : now;
            }
        }
        return now;
    }

    private Decision report(Limits limits, boolean allowed, long at, long wait) {
        if (limits.each.length == 1) {
            return new Decision(allowed, at, wait, List.of(quota(limits, 0, at)));
        }
        Quota[] quotas = new Quota[limits.each.length];
        for (int i = 0; i < quotas.length; i++) {
            quotas[i] = quota(limits, i, at);
        }
        return new Decision(allowed, at, wait, List.of(quotas));
    }

    private Quota quota(Limits limits, int index, long at) {
        Limit limit = limits.each[index];
        if (limit.permits() == 0) {
            return new Quota(limit, 0, Decision.NEVER, 0);
        }
        while (true) {
            Meter meter = meter(limits, index);
            long remaining = Math.max(0, meter.remaining(limit, at));
            // A queued decision describes a moment still to come, so the meter must not take it for the present.
            long nextAt = remaining > 0 ? at : meter.take(limit, 1, Long.MIN_VALUE, at, Long.MIN_VALUE, false);
            if (nextAt != Meter.RETRY) {
                return new Quota(limit, remaining, nextAt - at, Math.max(at, meter.freshAt()) - at);
            }
        }
    }

    private Meter meter(Limits limits, int index) {
        return meter(limits, index, 0, 0, Long.MIN_VALUE);
    }

    /** Returns the meter of one limit, moved over to that limit if it is about to be charged by {@code latest}. */
    private Meter meter(Limits limits, int index, long cost, long now, long latest) {
        Limit limit = limits.each[index];
        for (Meter meter = meters; meter != null; meter = meter.next) {
            if (meter.isUnder(limit)) {
                return meter;
            }
        }
        return addOrMove(limit, limits.rank(index), cost, now, latest);
    }

    private synchronized Meter addOrMove(Limit limit, int rank, long cost, long now, long latest) {
        Meter previous = null;
        int toSkip = rank;
        while (true) {
            Meter meter = previous == null ? meters : previous.next;
            if (meter == null) {
                // Meters of lower rank come first. A copy holds their place without being found as this limit's.
                meter = link(previous, Meter.of(toSkip == 0 ? limit : limit.withZone(limit.zone())));
            }
            if (meter.limit.sharesUsageWith(limit) && toSkip-- == 0) {
                Meter moved = meter.moveTo(limit, cost, now, latest);
                moved.next = meter.next;
                return link(previous, moved);
            }
            previous = meter;
        }
    }

    private Meter link(@Nullable Meter previous, Meter meter) {
        if (previous == null) {
            meters = meter;
        } else {
            previous.next = meter;
        }
        return meter;
    }
}
