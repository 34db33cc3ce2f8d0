package dev.ratelimit.spring.engine;

/** The ways in which a policy tells clients their quota. */
public enum HeaderStyle {
    /** {@code RateLimit} and {@code RateLimit-Policy}. */
    IETF,
    /** {@code X-RateLimit-Limit}, {@code X-RateLimit-Remaining} and {@code X-RateLimit-Reset}. */
    LEGACY,
    /** Neither. A refusal still has {@code Retry-After}. */
    NONE
}
