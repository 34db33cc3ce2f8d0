package dev.ratelimit.spring;

import dev.ratelimit.Decision;

/**
 * One policy's budgets, one per key. No method queues for a permit, whatever the policy's {@code max-wait}, and permits
 * taken here always count, whatever its {@code count-only}.
 */
public interface KeyedRateLimiter {

    /** Takes one permit if it is there now. */
    default boolean tryAcquire(String key) {
        return tryAcquire(key, 1);
    }

    /** Takes the permits if they are there now. */
    boolean tryAcquire(String key, long permits);

    /** Takes the permits if they are there now, and reports what is left. With 0 it only looks. */
    Decision decide(String key, long permits);

    /** Forgets a key's usage and lifts its ban. */
    void reset(String key);
}
