package dev.ratelimit.spring.engine;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.TimeUnit;

/** Timeouts that an event loop can end early. Removing one takes the lock of the JDK's timer queue. */
final class Timers {

    private Timers() {}

    /** Completes a future after some nanoseconds, unless something else does first, and returns it. */
    static CompletableFuture<Boolean> completeAfter(long nanos, CompletableFuture<Boolean> future) {
        if (future.isDone()) {
            return future;
        }
        CompletableFuture<Boolean> timer = new CompletableFuture<>();
        var unused = timer.completeOnTimeout(true, nanos, TimeUnit.NANOSECONDS).thenAccept(future::complete);
        // Always on another thread, as the event loop of a store's client cannot be told from an ordinary thread.
        var unusedToo = future.whenComplete(
                (value, failure) -> ForkJoinPool.commonPool().execute(() -> timer.cancel(false)));
        return future;
    }
}
