package dev.ratelimit.spring.store;

import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;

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
