package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.engine.ReactorThreads;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;

/** Where a request goes on after a wait: never on a store's thread, and on one that may block only if it was on one. */
final class Resumption {

    private Resumption() {}

    /** Returns a future's result, on this thread if it is already there. Cancelling leaves the future alone. */
    static <T> Mono<T> after(CompletableFuture<? extends @Nullable T> future) {
        Mono<T> result = Mono.fromFuture(future, true);
        return future.isDone() ? result : result.publishOn(ReactorThreads.scheduler());
    }
}
