package dev.ratelimit.spring.store;

/**
 * What a store has to know about a policy, beyond the limits that come with each call.
 *
 * @param policy the policy's name
 * @param maxKeys the keys to keep in memory, or 0 for as many as the heap bound allows
 * @param banNanos how long a refused key stays refused, or 0
 * @param hasHolds whether permits can be held, as under {@code count-only}
 * @param lease the permits that a shared store may hand this instance at once, or 0
 * @param onFailure what to do while a shared store is out of reach
 */
public record StoreOptions(
        String policy, long maxKeys, long banNanos, boolean hasHolds, long lease, OnStoreFailure onFailure) {}
