package dev.ratelimit.spring.redis;

/** Redis gave no answer. It has no stack trace, because in an outage every request meets one. */
final class OutOfReachException extends RuntimeException {

    private static final long serialVersionUID = 1;

    OutOfReachException() {
        super("Redis is out of reach", null, false, false);
    }
}
