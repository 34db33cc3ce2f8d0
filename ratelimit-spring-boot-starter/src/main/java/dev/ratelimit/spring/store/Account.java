package dev.ratelimit.spring.store;

import dev.ratelimit.Usage;
import org.jspecify.annotations.Nullable;

/**
 * One key's usage, with what the cache has been told about it. Everything here is written under the cache's lock for
 * the key; only taking permits goes without it.
 */
final class Account extends Usage {

    /** This object, the cache's node, its hash table entry and an empty key, with room for 8-byte references. */
    private static final int OVERHEAD_BYTES = 232;

    private static final long DROPPED = Long.MIN_VALUE;

    private volatile long keptUntil = DROPPED;
    private volatile @Nullable Standing standing;
    private int weighedBytes;

    /** Returns whether the cache holds this, at its present size, for as long as it matters. */
    boolean isCovered() {
        return freshAt() < keptUntil && bytes() == weighedBytes;
    }

    /** Sets a new expiry, {@code linger} after recovery. */
    void renew(long now, long linger) {
        keptUntil = Math.max(now, mattersUntil()) + linger;
        weighedBytes = bytes();
    }

    /** Tells threads that still hold this that the cache no longer does. */
    void drop() {
        keptUntil = DROPPED;
    }

    long keptUntil() {
        return keptUntil;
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

    void banUntil(long time) {
        standing = new Standing(time, inFlight());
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
