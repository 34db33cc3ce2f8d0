package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.engine.AsyncRequest;
import dev.ratelimit.spring.engine.Claim;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Decides the call of a request's handler ahead of time, in a server where the call itself must not wait. */
public final class AsyncHandlerCall {

    private static final CompletableFuture<Boolean> DECIDED = CompletableFuture.completedFuture(true);

    private final LimitedMethod method;
    private final AsyncRequest request;

    public AsyncHandlerCall(LimitedMethod method, AsyncRequest request) {
        this.method = method;
        this.request = request;
    }

    /** Decides it before its arguments are read. The future fails with the refusal. */
    public CompletableFuture<?> prepay() {
        return prepay(LimitedMethod.NO_ARGUMENTS);
    }

    /** Decides it, unless that has been done. The future fails with a refusal that has no fallback. */
    public CompletableFuture<?> prepay(@Nullable Object[] arguments) {
        if (request.admission().hasPrepaid(method)) {
            return DECIDED;
        }
        return method.prepare(request).thenCompose(ready -> {
            List<Claim> claims = method.claims(request, arguments);
            return request.prepay(method, claims).thenCompose(refusing -> conclude(claims, refusing));
        });
    }

    private CompletableFuture<Boolean> conclude(List<Claim> claims, @Nullable Claim refusing) {
        if (refusing == null) {
            return DECIDED;
        }
        if (method.fallback(claims, refusing) == null) {
            return request.admission()
                    .withdrawAsync()
                    .thenCompose(refunded -> CompletableFuture.failedFuture(refusing.toException()));
        }
        request.keep(new AsyncRequest.Refused(method, claims, refusing));
        return DECIDED;
    }
}
