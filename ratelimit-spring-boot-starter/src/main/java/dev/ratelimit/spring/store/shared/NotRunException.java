package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.support.Causes;
import org.jspecify.annotations.Nullable;

/** A command has certainly changed nothing in the store. Any other failure leaves that in doubt. */
public final class NotRunException extends RuntimeException {

    private static final long serialVersionUID = 1;

    private final boolean isOutage;

    /** It has no stack trace, because in an outage every call meets one. */
    private NotRunException(@Nullable Throwable cause, boolean isOutage) {
        super(
                isOutage ? "The shared store is out of reach" : "The shared store turned a key away",
                cause,
                false,
                false);
        this.isOutage = isOutage;
    }

    /** Returns the failure of a node that is out of reach. */
    public static NotRunException outage() {
        return new NotRunException(null, true);
    }

    /** As {@link #outage()}, with the error that showed it. */
    public static NotRunException outage(Throwable cause) {
        return new NotRunException(cause, true);
    }

    /** Returns a failure that lies with one key, while its node serves all others. */
    public static NotRunException ofOneKey(@Nullable Throwable cause) {
        return new NotRunException(cause, false);
    }

    static boolean isIn(Throwable error) {
        return Causes.first(error, NotRunException.class::isInstance) != null;
    }

    static boolean blamesOneKey(Throwable error) {
        return Causes.first(error, cause -> cause instanceof NotRunException notRun && !notRun.isOutage) != null;
    }
}
