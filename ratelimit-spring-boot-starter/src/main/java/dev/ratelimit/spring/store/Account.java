package dev.ratelimit.spring.store;

import dev.ratelimit.Usage;
import org.jspecify.annotations.Nullable;

/**
 * One key's usage, with what the cache has been told about it. Taking permits and starting a ban need no lock of the
 * cache's. The rest is written under its lock for the key.
 */
final class Account extends Usage {

    /** This object, the cache's node, its hash table entry and an empty key, with room for 8-byte references. */
    private static final int OVERHEAD_BYTES = 208;

    private static final int DROPPED = -1;

    /** The size of the counts when the cache last weighed them, or {@link #DROPPED}. */
    private volatile int cachedBytes = DROPPED;

    private volatile @Nullable Standing standing;

    /** Only a hint, so it needs no lock. */
    private int usedAfterSweep = -1;

    boolean isFirstUseAfter(int sweep) {
        if (usedAfterSweep == sweep) {
            return false;
        }
        usedAfterSweep = sweep;
        return true;
    }

    /** Returns whether the cache holds this, at its present size. */
    boolean isCached() {
        return cachedBytes == bytes();
    }

    /** Notes that the cache is about to weigh and hold this. */
    Account cache() {
        cachedBytes = bytes();
        return this;
    }

    /** Tells threads that still hold this that the cache no longer does. */
    void drop() {
        cachedBytes = DROPPED;
    }

    long mattersUntil() {
        return Math.max(freshAt(), bannedUntil());
    }

    int weight(String key) {
        return OVERHEAD_BYTES + Character.BYTES * key.length() + bytes();
    }

    boolean isBannedOrHalfSpent(long now) {
        return bannedUntil() > now || isHalfSpent(now);
    }

    long bannedUntil() {
        Standing seen = standing;
        return seen == null ? Long.MIN_VALUE : seen.bannedUntil;
    }

    /** Starts a ban unless another thread just has, and returns how long it has to run. */
    synchronized long ban(long now, long length) {
        if (bannedUntil() <= now) {
            standing = new Standing(now + length, inFlight());
        }
        return bannedUntil() - now;
    }

    long inFlight() {
        Standing seen = standing;
        return seen == null ? 0 : seen.inFlight;
    }

    void addInFlight(long permits) {
        standing = new Standing(bannedUntil(), inFlight() + permits);
    }

    /** Kept apart, because few keys need it. */
    private record Standing(long bannedUntil, long inFlight) {}
}
