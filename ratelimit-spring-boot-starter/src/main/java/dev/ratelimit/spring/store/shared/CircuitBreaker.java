package dev.ratelimit.spring.store.shared;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.ratelimit.spring.support.InvalidSettingException;
import dev.ratelimit.spring.support.LogOnce;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;

/**
 * Times every round trip, and knows which nodes are out of reach. A node's first error or timeout opens the breaker for
 * that node. Its calls then fail at once, while a thread connects afresh until the node takes a write in time.
 */
final class CircuitBreaker implements AutoCloseable {

    private static final Log log = LogFactory.getLog(SharedStore.class);

    private static final long FIRST_PAUSE_MILLIS = 125;
    private static final long LONGEST_PAUSE_MILLIS = 1000;

    private final Backend backend;
    private final StoreStatus status;
    private final Duration timeout;
    private final Watchdog watchdog;
    private final ThreadPoolExecutor reconnectors;

    /** Counts recoveries, so that a late error from before one does not open the breaker again. */
    private volatile int generation;

    private volatile boolean closed;

    /** Connects, or starts in an outage if the store is down. */
    CircuitBreaker(Backend backend, Duration timeout, StoreStatus status, ThreadFactory threads) {
        this.backend = backend;
        this.status = status;
        this.timeout = timeout;
        watchdog = new Watchdog(timeout, threads);
        reconnectors = new ThreadPoolExecutor(
                0,
                Integer.MAX_VALUE,
                0,
                MILLISECONDS,
                new SynchronousQueue<>(),
                threads,
                new ThreadPoolExecutor.DiscardPolicy());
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

    boolean isOpen(String shard) {
        return closed || (!status.outages.isEmpty() && status.outages.containsKey(backend.nodeOf(shard)));
    }

    /** Returns a number that changes whenever a node is back. */
    int generation() {
        return generation;
    }

    /** Makes one round trip to a shard, unless its node is out of reach. */
    <T> RoundTrip<T> call(String shard, Function<BooleanSupplier, CompletableFuture<T>> command) {
        if (isOpen(shard)) {
            return start(again -> CompletableFuture.failedFuture(NotRunException.outage()), error -> {});
        }
        int sentIn = generation;
        long start = System.nanoTime();
        return start(command, error -> {
            long nanos = System.nanoTime() - start;
            status.callListeners.forEach(listener -> listener.accept(nanos));
            if (error != null && !NotRunException.blamesOneKey(error)) {
                trip(sentIn, shard, error);
            }
        });
    }

    /** Makes one round trip that may involve any node, so that its failure says nothing about a particular one. */
    <T> CompletableFuture<T> callAll(Supplier<CompletableFuture<T>> command) {
        return closed || !status.outages.isEmpty()
                ? CompletableFuture.failedFuture(NotRunException.outage())
                : start(again -> command.get(), error -> {}).inTime;
    }

    private <T> RoundTrip<T> start(
            Function<BooleanSupplier, CompletableFuture<T>> command, Consumer<@Nullable Throwable> listener) {
        RoundTrip<T> trip = new RoundTrip<>(listener);
        trip.start(command, watchdog);
        return trip;
    }

    private synchronized void trip(int failedIn, String shard, Throwable error) {
        if (failedIn != generation || isOpen(shard)) {
            return;
        }
        String node = backend.nodeOf(shard);
        String subject = backend.name() + (node.isEmpty() ? "" : " at " + node);
        status.outages.put(node, describe(error));
        log.warn(subject + " is out of reach, so " + (node.isEmpty() ? "rate limits" : "its keys")
                + " follow on-store-failure until it is back: " + describe(error));
        reconnectors.execute(() -> {
            if (reconnect(node, shard)) {
                recovered(node, subject);
            }
        });
    }

    private static String describe(Throwable error) {
        Throwable cause = NestedExceptionUtils.getMostSpecificCause(error);
        return cause.getClass().getSimpleName() + ": " + cause.getMessage();
    }

    /** Returns false if this was closed first. */
    private boolean reconnect(String node, String shard) {
        LogOnce misconfigured = new LogOnce();
        for (long pause = FIRST_PAUSE_MILLIS; !closed; pause = Math.min(2 * pause, LONGEST_PAUSE_MILLIS)) {
            try {
                // At random, so that the instances do not all come back, and catch up, at the same moment.
                Thread.sleep(ThreadLocalRandom.current().nextLong(pause / 2, pause));
                backend.connect(shard, timeout);
                return true;
            } catch (InvalidSettingException e) {
                status.outages.put(node, e.remedy());
                misconfigured.log(e.remedy(), null);
            } catch (RuntimeException e) {
                log.debug(backend.name() + " is still out of reach", e);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }
        return false;
    }

    private synchronized void recovered(String node, String subject) {
        log.info(subject + " is back, and rate limits are shared again");
        status.outages.remove(node);
        generation = generation + 1;
    }

    @Override
    public void close() {
        closed = true;
        reconnectors.shutdownNow();
        backend.close();
        watchdog.close();
    }
}
