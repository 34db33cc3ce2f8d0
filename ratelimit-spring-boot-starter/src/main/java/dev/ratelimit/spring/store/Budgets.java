package dev.ratelimit.spring.store;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;

/** The usage of every key of one policy. Safe to share between threads. Times are nanoseconds. */
public interface Budgets {

    /** The wait given when no limit says how long: permits are in flight, the queue is full, or a store is down. */
    long SOON = 1_000_000_000;

    /**
     * Decides on one request. The wait of a refusal is, by the first of these that applies:
     *
     * <ol>
     *   <li>{@link Decision#NEVER} if the cost cannot fit;
     *   <li>the rest of the key's ban, or the limits' wait less {@code maxWait} if that is longer;
     *   <li>{@link #SOON} if only the intent kept it from queueing, or if permits in flight would cover the cost;
     *   <li>the limits' wait less {@code maxWait}. This one starts a ban, which lasts at least that long.
     * </ol>
     *
     * <p>A banned key has nothing remaining.
     *
     * @param limits not unlimited
     * @param cost 0 only with {@link Intent#LOOK}
     */
    Verdict decide(String key, Limits limits, long cost, long maxWait, Intent intent);

    /**
     * Takes permits for good if they are there now.
     *
     * @param now a recent reading of {@link #clock}
     * @return 0 if they were taken, otherwise the wait of the refusal
     */
    default long tryTake(String key, Limits limits, long cost, long now) {
        Verdict verdict = decide(key, limits, cost, 0, Intent.TAKE);
        if (!verdict.decision().allowed()) {
            return verdict.decision().waitNanos();
        }
        verdict.keep();
        return 0;
    }

    /** Answers as {@link Intent#LOOK} does, for a request that is refused anyway. The answer may be a second old. */
    default Verdict glance(String key, Limits limits, long cost, long maxWait) {
        return decide(key, limits, cost, maxWait, Intent.LOOK);
    }

    /** Returns whether a request looks set to be refused, as far as is known without a round trip. Changes nothing. */
    boolean expectsRefusal(String key, Limits limits, long cost, long maxWait, Intent intent);

    /** Forgets a key's usage and lifts its ban. */
    void reset(String key);

    /** Forgets every key. */
    void resetAll();

    /** Returns the spelling that these budgets know a key by, given the key or its {@link Fingerprint}. May be slow. */
    String find(String keyOrFingerprint);

    /** Returns the clock that callers wait on. */
    TimeSource clock();

    /** Returns how many keys are held in this instance's memory. */
    long keys();

    /** Returns how many keys were dropped from memory before they had recovered. */
    long evictions();
}
