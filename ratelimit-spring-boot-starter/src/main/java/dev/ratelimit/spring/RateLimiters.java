package dev.ratelimit.spring;

/** The application's policies, for use from code. They share their budgets with the filter and the annotation. */
public interface RateLimiters {

    /**
     * Returns a policy by name, ignoring letter case and dashes. The result can be kept.
     *
     * @throws IllegalArgumentException if there is no such policy
     */
    KeyedRateLimiter policy(String name);

    /** Forgets the usage and bans of every key of every policy. */
    void resetAll();
}
