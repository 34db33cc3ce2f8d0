package dev.ratelimit.spring.store.serialized;

import dev.ratelimit.Limits;

/** Lets tests look into a key's bytes. */
public final class StoredStates {

    private StoredStates() {}

    /** Returns whether a state had holds when it was written. */
    public static boolean hasHolds(byte[] bytes) {
        return StoredKey.read(bytes, Limits.NONE, 0, false).holds.permits() > 0;
    }
}
