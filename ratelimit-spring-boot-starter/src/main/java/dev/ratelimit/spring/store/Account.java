package dev.ratelimit.spring.store;

import dev.ratelimit.Usage;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One key's usage, with what the cache has been told about it. Everything here is written under the cache's lock for
 * the key; only taking permits goes without it.
 */
final class Account extends Usage {

    /** This object, the cache's node, its hash table entry and an empty key, with room for 8-byte references. */
    private static final int OVERHEAD_BYTES = 232;

    /** The least that a sliding window grows by. Sizes in this unit fit in a {@code char}, which keeps this small. */
    private static final int SIZE_UNIT = 32;

    private static final int LONGEST_LINGER_SECONDS = 64;
    private static final long DROPPED = Long.MIN_VALUE;

    private volatile long keptUntil = DROPPED;
    private volatile @Nullable Standing standing;
    private char weighedSize;
    private byte lingerSeconds = 1;

    /** Returns whether the cache holds this, at its present size, for as long as it matters. */
    boolean isCovered() {
        return freshAt() < keptUntil && size() == weighedSize;
    }

    /**
     * Sets a new expiry, a little after recovery. A key that is still busy when its time runs out lingers twice as long
     * the next time, so that it seldom pays for a renewal.
     */
    void renew(long now) {
        long linger = TimeUnit.SECONDS.toNanos(lingerSeconds);
        if (keptUntil != DROPPED && now >= keptUntil - linger / 2 && lingerSeconds < LONGEST_LINGER_SECONDS) {
            lingerSeconds = (byte) (2 * lingerSeconds);
        }
        keptUntil = Math.max(now, mattersUntil()) + TimeUnit.SECONDS.toNanos(lingerSeconds);
        weighedSize = size();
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

    private char size() {
        return (char) (bytes() / SIZE_UNIT);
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
