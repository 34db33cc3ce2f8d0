package dev.ratelimit.spring.store.jdbc;

import java.time.Duration;

/**
 * How long the parties to a transaction wait for each other, given the time that a request waits.
 *
 * @param answer the store's timeout
 */
record Timeouts(Duration answer) {

    /** The database ends a transaction whose instance is silent for this long, so that others get its locks in time. */
    Duration silence() {
        return answer.dividedBy(2).plusMillis(1);
    }

    /** The database gives up on a lock before the driver hangs up, or it would wait on with nobody to answer. */
    Duration lock() {
        return answer.plusSeconds(1);
    }

    /** An answer that comes a little late still tells what has become of its calls. */
    Duration socket() {
        return answer.plusSeconds(3);
    }
}
