package dev.ratelimit.spring.store;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import java.util.List;

/** The keys of one policy in a store. Times are nanoseconds. */
public abstract class Keyspace {

    /** From {@link #tryAcquire}: nothing has happened, and it takes a {@link Call} to decide. */
    public static final long UNDECIDED = -1;

    public final Store store;
    public final StoreOptions options;

    /** The clock that callers wait on. */
    public final TimeSource clock;

    protected Keyspace(Store store, StoreOptions options, TimeSource clock) {
        this.store = store;
        this.options = options;
        this.clock = clock;
    }

    /** Returns the name by which operations refer to a key. */
    public abstract String id(String key);

    /**
     * Does what a lone {@link Acquire} without a wait or a hold does, where that needs no allocation.
     *
     * @return 0 if the permits were taken, otherwise the wait of the refusal or {@link #UNDECIDED}
     */
    public long tryAcquire(String key, Limits limits, long cost, long now) {
        return UNDECIDED;
    }

    /** Returns by how much the store's clock is ahead of {@link #clock}. */
    protected abstract long clockOffset();

    /** Returns what to add to the store's clock to get the time that its fixed windows are aligned to. */
    protected abstract long windowOffset();

    /** Returns what bans a key for a time, unless it is banned for longer. */
    public final Change block(String id, long nanos) {
        long offset = clockOffset();
        Spending ban = new Spending(Limits.NONE, List.of(), clock.epochNanos() + offset + nanos, 0, Credit.NONE, true);
        return Change.Charge.of(this, id, ban, offset, null);
    }

    /** Returns what gives a key a {@link Credit} until its longest limit's window ends, or else for one period. */
    public final Change credit(String id, Limits limits, long permits) {
        Limit longest = limits.longestLimit();
        long offset = clockOffset();
        long now = clock.epochNanos() + offset;
        long toWall = windowOffset();
        long until = longest.algorithm() == Algorithm.FIXED_WINDOW
                ? longest.windowEnd(now + toWall) - toWall
                : now + longest.period().toNanos();
        Spending credit = new Spending(limits, List.of(), 0, 0, new Credit(permits, until), true);
        return Change.Charge.of(this, id, credit, offset, null);
    }

    /** Returns the key that has a {@link Fingerprint}, if this store needs more than the fingerprint. May be slow. */
    public String find(String fingerprint) {
        return fingerprint;
    }

    /** Throws {@link IllegalArgumentException} if there could never be room for one key under these limits. */
    public abstract void requireRoomFor(Limits limits);

    /** Forgets every key. May block. */
    public abstract void resetAll();

    /** Returns how many keys are counted in this instance's memory. */
    public abstract long keys();

    /** Returns how many of those were dropped before they had recovered. */
    public abstract long evictions();
}
