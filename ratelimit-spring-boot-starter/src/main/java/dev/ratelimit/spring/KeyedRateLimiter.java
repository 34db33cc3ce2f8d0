package dev.ratelimit.spring;

import dev.ratelimit.Decision;
import java.time.Duration;
import java.util.concurrent.CompletionStage;

/**
 * One policy's budgets, one per key. Use {@link #tryAcquire(String)} to drop excess work, {@link #decide} to tell a client
 * when to come back, {@link #acquire} to slow a caller down, and {@link #reserve} where the true cost is known only later
 * or the policy limits calls in progress. On an event loop, use {@link #reserveAsync}: the others may wait for the store.
 *
 * <p>Only the methods that say so wait, whatever the policy's {@code max-wait}, and permits taken here always count,
 * whatever its {@code count-only}. A negative number of permits is an {@link IllegalArgumentException}.
 */
public interface KeyedRateLimiter {
    /** Takes one permit if it is there now. */
    default boolean tryAcquire(String key) {
        return tryAcquire(key, 1);
    }

    /** Takes the permits if they are there now. */
    boolean tryAcquire(String key, long permits);

    /**
     * Waits its turn for the permits, or returns false if that takes longer than {@code maxWait}.
     *
     * @throws InterruptedException if interrupted, after giving the permits back unless others have queued behind them
     */
    boolean tryAcquire(String key, long permits, Duration maxWait) throws InterruptedException;

    /**
     * Waits for the permits as long as it takes.
     *
     * @throws IllegalArgumentException if they can never be granted
     * @throws RateLimitExceededException if the store is out of reach and the policy denies
     * @throws InterruptedException as {@link #tryAcquire(String, long, Duration)} does
     */
    void acquire(String key, long permits) throws InterruptedException;

    /** Takes the permits if they are there now, and reports what is left. With 0 it only looks. */
    Decision decide(String key, long permits);

    /**
     * Takes an estimate of a call's cost, at least 1, and a slot if calls in progress are limited. Close the result when the call ends.
     *
     * @throws RateLimitExceededException if they are not there now
     */
    Reservation reserve(String key, long permits);

    /**
     * Reserves as {@link #reserve(String, long)} does, after waiting its turn for up to {@code maxWait}.
     *
     * @throws InterruptedException as {@link #tryAcquire(String, long, Duration)} does
     */
    Reservation reserve(String key, long permits, Duration maxWait) throws InterruptedException;

    /**
     * Reserves as {@link #reserve(String, long, Duration)} does, but never blocks, and nor does the reservation. A refusal
     * fails the stage with a {@link RateLimitExceededException}.
     *
     * <p>Cancelling the stage's own {@linkplain CompletionStage#toCompletableFuture future}, or timing it out, gives up the
     * place in the queue, the slot and the permits. Cancelling a stage that depends on it does not.
     */
    CompletionStage<Reservation> reserveAsync(String key, long permits, Duration maxWait);

    /** Charges up to 10<sup>12</sup> permits whether or not they fit. What does not fit is debt. */
    void charge(String key, long permits);

    /**
     * Adds up to 10<sup>12</sup> permits to the key's longest limit, until its fixed window ends or else for one period.
     *
     * @throws IllegalArgumentException if the key is limited, but has no rate above 0 to add them to
     */
    void grant(String key, long permits);

    /** Bans a key for up to a year, unless it is banned for longer. A key with no limit at all is never refused. */
    void block(String key, Duration duration);

    /** Reports what a key has left, and spends nothing. */
    KeyUsage usage(String key);

    /** Forgets all about a key: its usage, its ban, its grants and its slots. */
    void reset(String key);
}
