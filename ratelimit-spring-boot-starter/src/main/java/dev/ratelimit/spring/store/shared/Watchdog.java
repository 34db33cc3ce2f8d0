package dev.ratelimit.spring.store.shared;

import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Times round trips out, measuring the store and not this instance. The timeout passes in ticks, so a pause of the
 * instance uses up one however long it is, and the reply that is waiting in the socket is read before the next. One
 * ticker serves all, because a timer for each would take a lock on the threads that must not wait.
 */
final class Watchdog implements AutoCloseable {

    private static final int TICKS = 10;
    private static final long SHORTEST_TICK = TimeUnit.MILLISECONDS.toNanos(1);

    /** A tick that comes later than this was held up by a pause, and cannot be the last. */
    private static final long PUNCTUAL_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private final Set<RoundTrip<?>> underWay = ConcurrentHashMap.newKeySet();
    private final ScheduledExecutorService ticker;
    private final Duration timeout;
    private final long tickNanos;

    private long nextTickAt;

    Watchdog(Duration timeout, ThreadFactory threads) {
        this.timeout = timeout;
        this.tickNanos = Math.max(timeout.toNanos() / TICKS, SHORTEST_TICK);
        this.nextTickAt = System.nanoTime() + tickNanos;
        this.ticker = Executors.newSingleThreadScheduledExecutor(threads);
        var unused = ticker.scheduleWithFixedDelay(this::tick, tickNanos, tickNanos, TimeUnit.NANOSECONDS);
    }

    void watch(RoundTrip<?> trip) {
        underWay.add(trip);
    }

    void forget(RoundTrip<?> trip) {
        underWay.remove(trip);
    }

    private void tick() {
        long allowed = timeout.toNanos() * (System.nanoTime() - nextTickAt < PUNCTUAL_NANOS ? 1 : 2);
        for (RoundTrip<?> trip : underWay) {
            // Its first tick may have come at once.
            if (trip.ticks.getAndIncrement() * tickNanos >= allowed) {
                forget(trip);
                trip.fail(new TimeoutException("No answer in " + timeout.toMillis() + " ms"));
            }
        }
        nextTickAt = System.nanoTime() + tickNanos;
    }

    @Override
    public void close() {
        ticker.shutdownNow();
    }
}
