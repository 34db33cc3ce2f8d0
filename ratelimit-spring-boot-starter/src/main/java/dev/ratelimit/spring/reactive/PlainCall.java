package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.aop.AsyncHandlerCall;
import dev.ratelimit.spring.aop.LimitedMethod;
import dev.ratelimit.spring.engine.CurrentCaller;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatusCode;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * One call of a limited handler that returns no publisher, and so can neither read a Reactor context nor wait.
 *
 * <p>WebFlux has no hook between reading the arguments and making the call, so it is given a copy of the controller
 * for this request. That decides with the arguments, and calls the controller with the request bound to the thread. If
 * the decision takes time, it returns a placeholder instead, and the real call supplies the result later.
 */
final class PlainCall {

    private final Exchange exchange;
    private final LimitedMethod method;
    private final HandlerMethod handler;

    /** Set if the copy has returned a placeholder. */
    private volatile @Nullable Postponed postponed;

    /** The status is the response's before WebFlux has applied {@code @ResponseStatus} for the placeholder. */
    private record Postponed(
            Mono<?> decided,
            CurrentCaller.Work call,
            List<@Nullable Object> arguments,
            @Nullable HttpStatusCode status) {}

    PlainCall(Exchange exchange, LimitedMethod method, HandlerMethod handler) {
        this.exchange = exchange;
        this.method = method;
        this.handler = handler;
    }

    Mono<HandlerResult> through(HandlerAdapter adapter, ServerWebExchange web) {
        OnCopy onCopy = new OnCopy(
                handler,
                ControllerCopies.of(
                        handler.getBean(), (called, arguments, call) -> around(web, called, arguments, call)));
        return adapter.handle(web, onCopy).singleOptional().flatMap(result -> {
            Postponed late = postponed;
            if (late == null) {
                return Mono.justOrEmpty(result);
            }
            web.getResponse().setStatusCode(late.status);
            LateResult real =
                    new LateResult(adapter, handler, web, late.arguments, onCopy.declaredStatus(), result.orElse(null));
            return late.decided.then(Mono.defer(() -> callLate(late.call, real)));
        });
    }

    private @Nullable Object around(
            ServerWebExchange web, Method called, @Nullable Object[] arguments, CurrentCaller.Work call)
            throws Throwable {
        // The controller's model attributes, binders and exception handlers come this way too.
        if (!called.getName().equals(handler.getMethod().getName())
                || !Arrays.equals(
                        called.getParameterTypes(), handler.getMethod().getParameterTypes())) {
            return call.run();
        }
        CompletableFuture<?> decided = new AsyncHandlerCall(method, exchange).prepay(arguments);
        if (decided.isDone() && !decided.isCompletedExceptionally()) {
            return CurrentCaller.as(exchange, call);
        }
        postponed = new Postponed(
                Resumption.after(decided),
                call,
                Arrays.asList(arguments),
                web.getResponse().getStatusCode());
        return LateResult.placeholder(called.getReturnType());
    }

    private Mono<HandlerResult> callLate(CurrentCaller.Work call, LateResult result) {
        try {
            return result.returned(CurrentCaller.as(exchange, call));
        } catch (Throwable failure) {
            return result.failed(failure);
        }
    }

    private static final class OnCopy extends HandlerMethod {

        OnCopy(HandlerMethod handler, Object copy) {
            super(handler, copy, false);
        }

        @Nullable
        HttpStatusCode declaredStatus() {
            return getResponseStatus();
        }
    }
}
