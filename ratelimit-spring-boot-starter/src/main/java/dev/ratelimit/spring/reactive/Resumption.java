package dev.ratelimit.spring.reactive;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/** Where a request goes on after a wait: never on a store's thread, and on one that may block only if it was on one. */
final class Resumption {

    private Resumption() {}

    static Executor executor() {
        Scheduler scheduler = scheduler();
        return scheduler::schedule;
    }

    /** Returns a future's result, on this thread if it is already there. Cancelling leaves the future alone. */
    static <T> Mono<T> after(CompletableFuture<? extends @Nullable T> future) {
        Mono<T> result = Mono.fromFuture(future, true);
        return future.isDone() ? result : result.publishOn(scheduler());
    }

    private static Scheduler scheduler() {
        return Schedulers.isInNonBlockingThread() ? Schedulers.parallel() : Schedulers.boundedElastic();
    }
}
