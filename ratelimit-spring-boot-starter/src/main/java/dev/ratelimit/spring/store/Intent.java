package dev.ratelimit.spring.store;

/** What a caller wants from a decision. */
public enum Intent {
    /** Report what {@link #QUEUE} would answer. Take nothing and start no ban. */
    LOOK,
    /** Take the permits only if they are there now. */
    TAKE,
    /** Take the permits now, or a place in the queue for them. */
    QUEUE
}
