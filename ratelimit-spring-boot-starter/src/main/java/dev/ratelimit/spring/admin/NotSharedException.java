package dev.ratelimit.spring.admin;

/** A write was not made, because the other instances could not be told of it. */
public final class NotSharedException extends RuntimeException {

    private static final long serialVersionUID = 1;

    public NotSharedException() {
        super("The shared store is out of reach, so nothing was changed. Try again once it answers.");
    }
}
