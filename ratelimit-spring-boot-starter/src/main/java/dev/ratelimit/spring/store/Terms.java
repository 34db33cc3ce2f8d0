package dev.ratelimit.spring.store;

/**
 * What a store has to know about a policy, beyond the limits that come with each call.
 *
 * @param policy the policy's name
 * @param maxKeys the keys to hold in memory, or 0 for a share of the heap
 * @param banNanos how long a refused key stays refused, or 0
 * @param provisional whether permits are in flight until {@link Verdict#keep} or {@link Verdict#giveBack}
 * @param lease the permits that a shared store may hand this instance at once, or 0
 * @param onFailure what to do while a shared store is out of reach
 */
public record Terms(
        String policy, long maxKeys, long banNanos, boolean provisional, long lease, OnStoreFailure onFailure) {}
