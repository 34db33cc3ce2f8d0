package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.support.EventLoops;
import java.util.concurrent.CompletableFuture;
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
        var unusedToo = future.whenComplete((value, failure) -> EventLoops.runOffLoop(() -> timer.cancel(false)));
        return future;
    }
}
