package dev.ratelimit.spring.redis;

import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;

/** How a thread waits for Redis. */
final class Replies {

    /**
     * When Redis answers this fast, parking and waking a thread takes as long as the call does, so the thread first
     * stays awake: for the call that may be under way, and for its own.
     */
    private static final long NEARBY = MICROSECONDS.toNanos(200);

    /** Threads that stay awake take time from the JIT compiler, so it gets this many calls' start. */
    private static final int WARM_UP = 10_000;

    /** After this many slower calls in a row, a thread would only burn the time and then park anyway. */
    private static final int SLOW_STREAK = 100;

    private final AtomicLong calls = new AtomicLong();
    private volatile long lastFastCall;
    private volatile boolean staysAwake;

    void noteRoundTrip(long nanos) {
        long call = calls.incrementAndGet();
        if (nanos < NEARBY) {
            lastFastCall = call;
        }
        staysAwake = call > WARM_UP && call - lastFastCall < SLOW_STREAK;
    }

    /**
     * Returns an outcome, or throws a {@link CompletionException} with the error or timeout as its cause. An interrupt
     * is kept for later, because giving up on it would leave permits taken, or count as an outage.
     */
    <T> T await(Future<T> outcome, Duration limit) {
        long start = System.nanoTime();
        while (staysAwake && !outcome.isDone() && System.nanoTime() - start < 2 * NEARBY) {
            letOthersRun();
        }
        boolean interrupted = false;
        try {
            while (true) {
                try {
                    return outcome.get(start + limit.toNanos() - System.nanoTime(), NANOSECONDS);
                } catch (InterruptedException e) {
                    interrupted = true;
                } catch (TimeoutException e) {
                    throw new CompletionException(new TimeoutException("No answer in " + limit.toMillis() + " ms"));
                } catch (ExecutionException e) {
                    throw new CompletionException(e.getCause());
                }
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on it. Spinning would keep the core from other work.
    private static void letOthersRun() {
        Thread.yield();
    }
}
