package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.engine.Admission;
import dev.ratelimit.spring.engine.Claim;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** A call that is made once it has been decided, which may be later and on another thread. */
final class AsyncCall {
    /** Completes with what the method or its fallback has returned, or fails with what they or the limit have thrown. */
    final CompletableFuture<@Nullable Object> returned = new CompletableFuture<>();

    private final Admission admission;
    private final CompletableFuture<Boolean> closed = new CompletableFuture<>();

    /** What to do with the decision. */
    interface Body {
        @Nullable
        Object run(@Nullable Claim refusing) throws Throwable;
    }

    AsyncCall(Admission admission, List<Claim> claims, boolean mayBlock, Executor executor, Body body) {
        this.admission = admission;
        var unused = admission.admitAsync(claims, mayBlock, executor, closed).whenComplete((refusing, failure) -> {
            if (failure != null) {
                returned.completeExceptionally(failure);
            } else if (closed.isDone()) {
                admission.withdraw();
                admission.end();
            } else {
                run(body, refusing);
            }
        });
    }

    private void run(Body body, @Nullable Claim refusing) {
        try {
            returned.complete(body.run(refusing));
        } catch (Throwable failure) {
            returned.completeExceptionally(failure);
        }
    }

    /** Stops waiting, if it still does. */
    void abandon() {
        closed.complete(true);
    }

    /** Also frees its slots and its holds, because a publisher that it has returned may never get a subscriber. */
    void close() {
        abandon();
        var unused = returned.whenComplete((result, failure) -> {
            admission.settle(() -> CallInProgress.RETURNED);
            admission.end();
        });
    }
}
