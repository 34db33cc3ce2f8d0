package dev.ratelimit.spring.support;

import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** Logs a fault that every request could repeat, once. */
public final class LogOnce {

    private static final Log log = LogFactory.getLog("dev.ratelimit");

    private final AtomicBoolean logged = new AtomicBoolean();

    /** Logs a warning, unless this has done so before. A cause's message may quote a key, so only its origin shows. */
    public void log(String message, @Nullable Throwable cause) {
        if (!logged.get() && logged.compareAndSet(false, true)) {
            log.warn(message + (cause == null ? "" : " (" + origin(cause) + ")") + ". This is logged once.");
        }
    }

    private static String origin(Throwable cause) {
        StackTraceElement[] trace = cause.getStackTrace();
        return cause.getClass().getName() + (trace.length == 0 ? "" : " at " + trace[0]);
    }
}
