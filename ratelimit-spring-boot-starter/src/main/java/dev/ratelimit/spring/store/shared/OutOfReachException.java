package dev.ratelimit.spring.store.shared;

/** Nothing was sent, as the store is known to be out of reach. It has no stack trace: in an outage every call meets one. */
final class OutOfReachException extends RuntimeException {

    private static final long serialVersionUID = 1;

    OutOfReachException() {
        super("The shared store is out of reach", null, false, false);
    }
}
