package dev.ratelimit.spring.policy;

/** What a policy does with its decisions. */
public enum Mode {
    /** Refuses what exceeds the limit. */
    ENFORCE,
    /** Counts and reports, but refuses nothing, delays nothing and sends no headers. */
    SHADOW,
    /** Does nothing. */
    OFF
}
