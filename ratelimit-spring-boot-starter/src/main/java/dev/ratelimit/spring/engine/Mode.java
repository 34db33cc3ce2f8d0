package dev.ratelimit.spring.engine;

import java.util.Locale;

/** What a policy does with its decisions. */
public enum Mode {
    /** Refuses what exceeds the limit. */
    ENFORCE,
    /** Counts and reports, but refuses nothing, delays nothing and sends no headers. */
    SHADOW,
    /** Does nothing. */
    OFF;

    /** Returns the name as properties spell it. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
