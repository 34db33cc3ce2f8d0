package dev.ratelimit.spring.store;

import dev.ratelimit.Decision;

/** A store's decision and, if it took permits, the means to settle them. At most one of those is called, once. */
public interface Verdict {

    /** Returns the decision. */
    Decision decision();

    /** Returns the permits, as far as they still count against the key. */
    default void giveBack() {}

    /** Confirms provisional permits: they are no longer in flight. */
    default void keep() {}

    /** Returns whether this refuses because the store is out of reach, and not because of a limit. */
    default boolean storeUnavailable() {
        return false;
    }
}
