package dev.ratelimit.spring.store.shared;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.ratelimit.spring.support.InvalidSettingException;
import java.time.Duration;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/**
 * Times every round trip. The first error or timeout opens the breaker, and calls then fail at once while a thread of
 * its own connects afresh until a write succeeds in time.
 */
final class CircuitBreaker implements AutoCloseable {

    private static final Log log = LogFactory.getLog(SharedStore.class);

    private static final long FIRST_PAUSE_MILLIS = 125;
    private static final long LONGEST_PAUSE_MILLIS = 1000;
    private static final int MOST_POSTPONED = 10_000;

    /** One thread may block on the store, so timeouts need another. */
    private static final int THREADS = 2;

    private final Backend backend;
    private final StoreStatus status;
    private final Duration timeout;
    private final ScheduledThreadPoolExecutor scheduler;
    private final Queue<Runnable> postponed = new LinkedBlockingQueue<>(MOST_POSTPONED);
    private final Lock catchingUp = new ReentrantLock();

    /** Counts recoveries, so that a late error from before one does not open the breaker again. */
    private volatile int generation;

    private volatile boolean closed;

    /** Connects, or starts in an outage if the store is down. */
    CircuitBreaker(Backend backend, Duration timeout, StoreStatus status) {
        this.backend = backend;
        this.status = status;
        this.timeout = timeout;
        var threads = new CustomizableThreadFactory("ratelimit-store-");
        threads.setDaemon(true);
        scheduler = new ScheduledThreadPoolExecutor(THREADS, threads, new ThreadPoolExecutor.DiscardPolicy());
        scheduler.setExecuteExistingDelayedTasksAfterShutdownPolicy(false);
        scheduler.setRemoveOnCancelPolicy(true);
        try {
            // A starting JVM is slow, and that is no outage.
            backend.connect(backend.shardOf(null), timeout.plusSeconds(2));
        } catch (InvalidSettingException e) {
            close();
            throw e;
        } catch (RuntimeException e) {
            trip(generation, backend.shardOf(null), e);
        }
    }

    boolean isOpen() {
        return status.outage != null || closed;
    }

    /** Makes one round trip to a shard. It fails with {@link OutOfReachException} only if nothing was sent. */
    <T> CompletableFuture<T> call(String shard, Supplier<CompletableFuture<T>> command) {
        if (isOpen()) {
            return CompletableFuture.failedFuture(new OutOfReachException());
        }
        int sentIn = generation;
        long start = System.nanoTime();
        CompletableFuture<T> reply = CompletableFuture.completedFuture(command).thenCompose(Supplier::get);
        Future<?> timer = scheduler.schedule(
                () -> reply.completeExceptionally(new TimeoutException("No answer in " + timeout.toMillis() + " ms")),
                timeout.toNanos(),
                NANOSECONDS);
        return reply.whenComplete((result, error) -> {
            timer.cancel(false);
            long nanos = System.nanoTime() - start;
            status.callListeners.forEach(listener -> listener.accept(nanos));
            if (error != null) {
                trip(sentIn, shard, error);
            }
        });
    }

    /** Runs a task after the present outage, unless too many are waiting. Such tasks run one at a time and may block. */
    void postpone(Runnable task) {
        if (postponed.offer(task) && !isOpen()) {
            scheduler.execute(this::catchUp);
        }
    }

    private void catchUp() {
        while (!postponed.isEmpty() && !isOpen() && catchingUp.tryLock()) {
            try {
                Objects.requireNonNullElse(postponed.poll(), () -> {}).run();
            } finally {
                catchingUp.unlock();
            }
        }
    }

    /** Runs a short task again and again, until this is closed. */
    void repeat(Runnable task, Duration pause) {
        var unused = scheduler.scheduleWithFixedDelay(task, pause.toNanos(), pause.toNanos(), NANOSECONDS);
    }

    private synchronized void trip(int failedIn, String shard, Throwable error) {
        if (failedIn != generation || isOpen()) {
            return;
        }
        Throwable cause = NestedExceptionUtils.getMostSpecificCause(error);
        status.outage = cause.getClass().getSimpleName() + ": " + cause.getMessage();
        log.warn(backend.name() + " is out of reach, so rate limits follow on-store-failure until it is back: "
                + status.outage);
        backend.disconnect();
        recoverLater(shard, FIRST_PAUSE_MILLIS);
    }

    private void recoverLater(String shard, long pauseMillis) {
        var unused = scheduler.schedule(() -> recover(shard, pauseMillis), pauseMillis, MILLISECONDS);
    }

    private void recover(String shard, long pauseMillis) {
        try {
            backend.connect(shard, timeout);
        } catch (RuntimeException e) {
            log.debug(backend.name() + " is still out of reach", e);
            recoverLater(shard, Math.min(2 * pauseMillis, LONGEST_PAUSE_MILLIS));
            return;
        }
        synchronized (this) {
            generation = generation + 1;
            log.info(backend.name() + " is back, and rate limits are shared again");
            status.outage = null;
        }
        catchUp();
    }

    @Override
    public void close() {
        closed = true;
        scheduler.shutdown();
        try {
            if (!scheduler.awaitTermination(LONGEST_PAUSE_MILLIS, MILLISECONDS)) {
                scheduler.shutdownNow();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        backend.close();
    }
}
