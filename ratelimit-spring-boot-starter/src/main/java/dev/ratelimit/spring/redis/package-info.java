/**
 * The Redis store. Not for use by applications.
 *
 * <p>A decision passes {@code RedisBudgets} (leases, remembered answers, outages), {@code Ledger} (the wire format),
 * {@code Batcher} and {@code Gateway} (the connection and its breaker), and is made by the Lua in this package's
 * resources.
 */
@NullMarked
package dev.ratelimit.spring.redis;

import org.jspecify.annotations.NullMarked;
