package dev.ratelimit;

import dev.ratelimit.Decision.Quota;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What one client has used. This is the part that a store keeps per key; applications want {@link RateLimiter}.
 *
 * <p>Limits come with each call and may change between calls. Usage carries over between limits of equal period and
 * algorithm, and any other limit keeps a count of its own. Safe to share between threads. All times are nanoseconds.
 *
 * <p>Permits can be <em>held</em>: in use, but not charged until it is known whether they count. The caller keeps their
 * number, and each call leaves room for them. A leaky bucket has no room to leave, as it only spaces calls out, so there
 * a hold takes its turn at once.
 *
 * <p>Times, those in decisions too, are on the caller's clock. Fixed windows are aligned to that same clock, unless a
 * subclass names a {@link #clock} whose corrections they are to follow.
 */
public class Usage {

    /** Keeps the end of the longest queue, plus the slowest refill, within the range of a {@code long}. */
    private static final long MAX_WAIT = Ticks.CENTURY / 2;

    /** As the longest wait, this takes nothing, because no wait is that short. */
    private static final long LOOK_ONLY = -1;

    private static final TimeSource NEVER_CORRECTED = () -> 0;

    /** A linked list, because most clients have one state and an array would double its size. */
    private volatile @Nullable LimitState states;

    /** Creates the usage of a client that has used nothing. */
    public Usage() {}

    /**
     * Returns the clock whose corrections fixed windows follow. All times passed in must then be readings of it. This is
     * a method so that usage which follows no clock needs no room for one.
     */
    protected TimeSource clock() {
        return NEVER_CORRECTED;
    }

    /** Returns a decision of this usage as a client should see it. A refund needs the original. */
    public final Decision onWallClock(Decision decision) {
        long correction = clock().correctionNanos();
        return correction == 0
                ? decision
                : new Decision(
                        decision.allowed(),
                        decision.epochNanos() + correction,
                        decision.waitNanos(),
                        decision.quotas());
    }

    /**
     * Takes permits if they are there now, without allocating.
     *
     * @param now a recent reading of {@code time}
     * @return 0 if they were taken, otherwise the wait for them or {@link Decision#NEVER}
     */
    public final long tryTake(Limits limits, long cost, long now, TimeSource time) {
        long at = now;
        while (true) {
            long wait = reserve(limits, cost, at, at, 0);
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
        return take(limits, cost, 0, false, maxWait, now, time);
    }

    /**
     * Takes permits beside those that are held. No other thread may take any meanwhile, if some are or could be held.
     *
     * @param hold whether the caller is going to hold these too, so that they are not charged
     * @return a refusal for {@link Decision#NEVER} if they cannot fit until held permits are settled
     */
    public final Decision take(
            Limits limits, long cost, long held, boolean hold, long maxWait, long now, TimeSource time) {
        long longest = Math.max(0, Math.min(maxWait, MAX_WAIT));
        long at = now;
        while (true) {
            long wait = reserveBeside(limits, cost, held, hold, at, longest);
            if (wait <= longest) {
                return report(limits, hold ? held + cost : held, true, at + wait, wait);
            }
            long retryAt = secondReading(at, wait - longest, time);
            if (retryAt == at) {
                return report(limits, held, false, at, wait);
            }
            at = retryAt;
        }
    }

    /** Returns what {@link #tryTake} would, and takes nothing. */
    public final long waitFor(Limits limits, long cost, long now) {
        return reserve(limits, cost, now, now, LOOK_ONLY);
    }

    /** Returns the shortest wait that there could be if all held permits came back, with the turns that they took. */
    public final long waitAfterRelease(Limits limits, long cost, long now) {
        return waitFor(limits.leaky(false), cost, now);
    }

    /** Reports whether the permits are there now, beside those that are held. Takes nothing. */
    public final Decision look(Limits limits, long cost, long held, long now) {
        long wait = reserveBeside(limits, cost, held, false, now, LOOK_ONLY);
        return report(limits, held, wait == 0, now, wait);
    }

    /**
     * Charges permits whether or not they fit. A bucket repays the debt by refilling, and a window's debt counts until
     * it leaves the window.
     *
     * @param wereHeld whether they have had their turn in the leaky buckets
     */
    public final void charge(Limits limits, long permits, boolean wereHeld, long now) {
        for (int i = 0; permits > 0 && i < limits.each.length; i++) {
            if (!(wereHeld && limits.each[i].isLeaky())) {
                chargeOne(limits, i, permits, now, now);
            }
        }
    }

    /**
     * Charges the limit at one position with permits that were spent at another moment, as far as they still count.
     *
     * @param permits negative to undo such a charge
     * @param at for a bucket, the moment from which they refill
     */
    public final void chargeOne(Limits limits, int index, long permits, long at, long now) {
        followClock(now);
        Limit limit = limits.each[index];
        long credit = permits > 0 ? Math.min(permits, limits.credit(index)) : 0;
        // The permits that a credit pays for are the first to refill.
        long from = limit.isBucket() ? at + limit.ticks.startOf(limit.ticks.of(credit)) : at;
        while (permits != credit && !state(limits, index, 1, now, now).charge(permits - credit, from, now)) {
            Thread.onSpinWait();
        }
    }

    /** Takes the charges that {@link #describe} gives. */
    @FunctionalInterface
    public interface Charges {

        /** Takes the arguments of one {@link Usage#chargeOne}. */
        void add(long at, long permits);
    }

    /**
     * Gives a few charges, oldest first, that would bring a new usage to this one's count under the limit at a position.
     *
     * @return false if some are dated later than they were spent, to keep them few
     */
    public final boolean describe(Limits limits, int index, long now, Charges out) {
        return state(limits, index).describe(now, out);
    }

    /** Writes all that still counts as a row of numbers, which later releases can read. No other thread may use this. */
    public final void write(long now, LongConsumer out) {
        UsageFormat.write(states, now, out);
    }

    /**
     * Replaces this usage with one that was written, dating its moment {@code from} as {@code to}.
     *
     * @param expected the limits that are about to be asked for, which only makes it faster
     */
    public final void read(LongSupplier in, Limits expected, long from, long to) {
        states = UsageFormat.read(in, expected, from, to);
    }

    /** Returns permits of the {@link #take} of {@code cost} that returned {@code granted}, as far as they still count. */
    public final void refund(Limits limits, long permits, long cost, Decision granted, long now) {
        for (int i = 0; i < limits.each.length; i++) {
            refundOne(limits, i, permits, cost, granted, now);
        }
    }

    /** Returns the turns that a hold took in the leaky buckets. The other limits have not been charged for it. */
    public final void refundTurns(Limits limits, long permits, long cost, Decision granted, long now) {
        for (int i = 0; i < limits.each.length; i++) {
            if (limits.each[i].isLeaky()) {
                refundOne(limits, i, permits, cost, granted, now);
            }
        }
    }

    /** Returns the moment from which this equals a new {@code Usage} and can be forgotten. */
    public final long freshAt() {
        if (hasMissedCorrection()) {
            correctWindows(clock().epochNanos());
        }
        long latest = Long.MIN_VALUE;
        for (LimitState state = states; state != null; state = state.next) {
            latest = Math.max(latest, state.freshAt());
        }
        return latest;
    }

    /** Returns whether at least half of some limit is used up. */
    public final boolean isHalfSpent(long now) {
        followClock(now);
        for (LimitState state = states; state != null; state = state.next) {
            Limit limit = state.limit;
            if (state.freshAt() > now && state.remaining(limit, now) <= limit.burst() / 2) {
                return true;
            }
        }
        return false;
    }

    /** Returns about how much heap the counts take. */
    public final int bytes() {
        int bytes = 0;
        for (LimitState state = states; state != null; state = state.next) {
            bytes += state.bytes();
        }
        return bytes;
    }

    private long reserveBeside(Limits limits, long cost, long held, boolean hold, long now, long maxWait) {
        if ((held == 0 && !hold) || cost <= 0 || !limits.canFit(cost)) {
            return reserve(limits, cost, now, now, maxWait);
        }
        long forRoom = waitFor(limits.leaky(false), held + cost, now);
        return forRoom == Decision.NEVER
                ? forRoom
                : reserve(hold ? limits.leaky(true) : limits, cost, now, now + forRoom, maxWait);
    }

    /** Returns the wait for the permits from {@code earliest} on, and has taken them if that is at most {@code maxWait}. */
    private long reserve(Limits limits, long cost, long now, long earliest, long maxWait) {
        if (cost < 0) {
            throw new IllegalArgumentException("Permits must not be negative, but were " + cost);
        }
        if (limits.hasFixedWindow) {
            followClock(now);
        }
        if (!limits.canFit(cost)) {
            return Decision.NEVER;
        }
        if (cost == 0 || limits.isUnlimited()) {
            return earliest - now;
        }
        long latest = now + maxWait;
        if (limits.each.length == 1) {
            return takeOne(limits, 0, cost, now, earliest, latest, true) - now;
        }
        while (true) {
            // Looking first means that a refusal writes nothing, and that all limits are charged for the same moment.
            long at = earliest;
            for (int i = 1; i < limits.each.length; i++) {
                at = takeOne(limits, i, cost, now, at, latest, false);
            }
            at = takeOne(limits, 0, cost, now, at, latest, true);
            if (at > latest || takeFromTheRest(limits, cost, now, at)) {
                return at - now;
            }
        }
    }

    private boolean takeFromTheRest(Limits limits, long cost, long now, long at) {
        for (int i = 1; i < limits.each.length; i++) {
            if (takeOne(limits, i, cost, now, at, at, true) != at) {
                for (int taken = 0; taken < i; taken++) {
                    refundOne(
                            limits, taken, cost, cost, at, state(limits, taken).freshAt(), now);
                }
                return false;
            }
        }
        return true;
    }

    private long takeOne(Limits limits, int index, long cost, long now, long earliest, long latest, boolean spend) {
        long own = cost - limits.credit(index);
        long at;
        do {
            at = state(limits, index, own, now, latest)
                    .take(limits.each[index], own, now, earliest, latest, spend && own > 0);
        } while (at == LimitState.RETRY);
        return at;
    }

    private void refundOne(Limits limits, int index, long permits, long cost, Decision granted, long now) {
        long freshAt = granted.epochNanos() + granted.quotas().get(index).resetNanos();
        refundOne(limits, index, permits, cost, granted.epochNanos(), freshAt, now);
    }

    private void refundOne(Limits limits, int index, long permits, long cost, long takenAt, long freshAt, long now) {
        long own = cost - limits.credit(index);
        while (own > 0 && !state(limits, index).refund(Math.min(permits, own), own, takenAt, freshAt, now)) {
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
        for (LimitState state = states; state != null; state = state.next) {
            if (state.mayBeAheadOf(now)) {
                long later = time.epochNanos();
                return later - now >= dueIn ? later : now;
            }
        }
        return now;
    }

    private Decision report(Limits limits, long held, boolean allowed, long at, long wait) {
        if (limits.each.length == 1) {
            return new Decision(allowed, at, wait, List.of(quota(limits, 0, held, at)));
        }
        Quota[] quotas = new Quota[limits.each.length];
        for (int i = 0; i < quotas.length; i++) {
            quotas[i] = quota(limits, i, held, at);
        }
        return new Decision(allowed, at, wait, List.of(quotas));
    }

    private Quota quota(Limits limits, int index, long held, long at) {
        Limit limit = limits.each[index];
        if (limit.permits() == 0) {
            return new Quota(limit, 0, Decision.NEVER, 0);
        }
        Quota quota;
        do {
            quota = state(limits, index).quota(limit, (limit.isLeaky() ? 0 : held) - limits.credit(index), at);
        } while (quota == null);
        return quota;
    }

    private LimitState state(Limits limits, int index) {
        return state(limits, index, 0, 0, Long.MIN_VALUE);
    }

    /** Returns the state of one limit, moved over to that limit if it is about to be charged by {@code latest}. */
    private LimitState state(Limits limits, int index, long cost, long now, long latest) {
        Limit limit = limits.each[index];
        for (LimitState state = states; state != null; state = state.next) {
            if (state.isUnder(limit)) {
                return state;
            }
        }
        return addOrMove(limit, limits.rank(index), cost, now, latest);
    }

    private synchronized LimitState addOrMove(Limit limit, int rank, long cost, long now, long latest) {
        LimitState previous = null;
        int toSkip = rank;
        while (true) {
            LimitState state = previous == null ? states : previous.next;
            if (state == null) {
                // The list is in order of rank, so missing lower ranks get placeholders. Each has a copy of the
                // limit, as states are found by the identity of their limit.
                Limit own = toSkip == 0 ? limit : limit.withZone(limit.zone());
                state = link(previous, LimitState.of(own, clock().correctionNanos()));
            }
            if (state.limit.sharesUsageWith(limit) && toSkip-- == 0) {
                LimitState moved = state.moveTo(limit, cost, now, latest);
                moved.next = state.next;
                return link(previous, moved);
            }
            previous = state;
        }
    }

    private void followClock(long now) {
        if (hasMissedCorrection()) {
            correctWindows(now);
        }
    }

    private boolean hasMissedCorrection() {
        for (LimitState state = states; state != null; state = state.next) {
            if (state instanceof FixedWindow window && window.correction != clock().correctionNanos()) {
                return true;
            }
        }
        return false;
    }

    private synchronized void correctWindows(long now) {
        long correction = clock().correctionNanos();
        LimitState previous = null;
        for (LimitState state = states; state != null; state = state.next) {
            if (state instanceof FixedWindow window && window.correction != correction) {
                LimitState successor = window.correctedTo(correction, now);
                successor.next = window.next;
                previous = link(previous, successor);
            } else {
                previous = state;
            }
        }
    }

    private LimitState link(@Nullable LimitState previous, LimitState state) {
        if (previous == null) {
            states = state;
        } else {
            previous.next = state;
        }
        return state;
    }
}
