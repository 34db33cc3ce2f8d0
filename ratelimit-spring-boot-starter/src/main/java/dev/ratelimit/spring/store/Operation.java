package dev.ratelimit.spring.store;

import dev.ratelimit.Limits;
import java.util.concurrent.ThreadLocalRandom;

/** Something that a store does with one key. */
public sealed interface Operation permits Acquire, Change {

    /**
     * Returns a random id above 0 for a hold, a charge or a key's state. Redis counts in doubles, and this leaves room
     * to count on from it within their whole numbers.
     */
    static long newId() {
        return ThreadLocalRandom.current().nextLong(1, 1L << 52);
    }

    /** Returns the policy's keys. */
    Keyspace keyspace();

    /** Returns the key, as {@link Keyspace#id} spells it. */
    String key();

    /** Returns the limits that it is about, if any. */
    default Limits limits() {
        return Limits.NONE;
    }

    /** Returns a value that is equal for the operations on one key of one keyspace. */
    default Object target() {
        record Target(Keyspace keyspace, String key) {}
        return new Target(keyspace(), key());
    }
}
