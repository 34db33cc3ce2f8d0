package dev.ratelimit.spring;

import dev.ratelimit.Decision;

/**
 * Published on the caller's thread when a key starts being refused. There is no other for that key until its wait has
 * run out and a second has passed without a refusal.
 *
 * @param policy the policy's name
 * @param key the key itself, which may be a secret
 * @param decision the first refusal
 */
public record KeyLimitedEvent(String policy, String key, Decision decision) {

    /** Leaves out the key, so that logging the event reveals no secret. */
    @Override
    public String toString() {
        return "KeyLimitedEvent[policy=" + policy + ", decision=" + decision + "]";
    }
}
