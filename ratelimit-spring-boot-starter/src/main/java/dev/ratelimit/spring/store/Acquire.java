package dev.ratelimit.spring.store;

import dev.ratelimit.Limits;

/**
 * Asks for permits. {@link KeyState#acquire} has the rules. Times are nanoseconds.
 *
 * @param limits not unlimited
 * @param cost 0 only to peek
 * @param maxWait the wait that the policy allows; needing a longer one is over the limit
 * @param maxWaitNow the wait that this caller can accept now, up to {@code maxWait}
 * @param hold 0 to charge the permits at once, or else the random id under which they are held until settled
 * @param lease the permits that a shared store may grant on top, if they are to spare
 * @param warnAt as in {@link StoreOptions}, or 0 if the caller would not pass a warning on
 */
public record Acquire(
        Keyspace keyspace,
        String key,
        Intent intent,
        Limits limits,
        long cost,
        long maxWait,
        long maxWaitNow,
        long hold,
        long lease,
        int warnAt)
        implements Operation {

    /** What the caller wants to happen. */
    public enum Intent {
        /** Take the permits. If they are refused, nothing else in the call is taken. */
        TAKE,
        /** Take the permits. If they are refused, the rest of the call goes on, as it does in shadow mode. */
        TRY,
        /** Take nothing, as the request is refused anyway. Being over the limit still starts a ban. */
        CHECK,
        /** Take nothing, and start no ban. */
        PEEK
    }

    /** Returns a peek at a cost, which changes nothing. */
    public static Acquire peek(Keyspace keyspace, String key, Limits limits, long cost, long maxWait) {
        return new Acquire(keyspace, key, Intent.PEEK, limits, cost, maxWait, maxWait, 0, 0, 0);
    }

    /** Returns a peek at what a key has left, which also reports a crossing of {@code warnAt}. */
    public static Acquire look(Keyspace keyspace, String key, Limits limits, int warnAt) {
        return new Acquire(keyspace, key, Intent.PEEK, limits, 0, 0, 0, 0, 0, warnAt);
    }

    /** Returns a request to hold one slot of the concurrent limit among some limits. */
    public static Acquire slot(Keyspace keyspace, String key, Intent intent, Limits limits, long hold) {
        return new Acquire(keyspace, key, intent, limits.slots(), 1, 0, 0, hold, 0, 0);
    }

    /** Returns whether this takes the permits if they fit. */
    public boolean takes() {
        return intent == Intent.TAKE || intent == Intent.TRY;
    }

    Acquire withoutTaking() {
        return takes()
                ? new Acquire(keyspace, key, Intent.CHECK, limits, cost, maxWait, maxWaitNow, hold, 0, warnAt)
                : this;
    }

    /** Returns the same request for this instance alone: with no warning, and another id for its hold, if it has one. */
    public Acquire withoutStore() {
        return new Acquire(
                keyspace, key, intent, limits, cost, maxWait, maxWaitNow, hold == 0 ? 0 : hold + 1, lease, 0);
    }

    /** Returns the same request to other keys, or with a lease. */
    public Acquire with(Keyspace other, long leased) {
        return new Acquire(other, key, intent, limits, cost, maxWait, maxWaitNow, hold, leased, warnAt);
    }

    /** Returns the same request for more permits. */
    public Acquire plus(long permits) {
        return new Acquire(keyspace, key, intent, limits, cost + permits, maxWait, maxWaitNow, hold, lease, warnAt);
    }
}
