package dev.ratelimit.spring.engine;

/** What a caller ties up while it waits, which decides whether it counts toward {@code max-waiting}. */
enum Waiting {
    /** Its thread. It counts if that is one of the server's. */
    ON_THREAD,

    /** A request's connection, in a server without a thread for each. It always counts. */
    ON_CONNECTION,

    /** Nothing, as with a future or a publisher, or a thread that has asked to wait however long it takes. */
    UNCOUNTED
}
