package dev.ratelimit.spring.support;

import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Searches an exception and what caused it. */
public final class Causes {

    /** Causes can form a circle. */
    private static final int DEEPEST = 16;

    private Causes() {}

    /** Returns the outermost that is wanted. */
    public static @Nullable Throwable first(Throwable failure, Predicate<Throwable> wanted) {
        Throwable cause = failure;
        for (int depth = 0; cause != null && depth < DEEPEST; depth++, cause = cause.getCause()) {
            if (wanted.test(cause)) {
                return cause;
            }
        }
        return null;
    }
}
