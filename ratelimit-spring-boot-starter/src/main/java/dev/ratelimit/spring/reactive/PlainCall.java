package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.aop.LimitedMethod;
import dev.ratelimit.spring.engine.CurrentCaller;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.DispatchExceptionHandler;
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

    private record Postponed(Mono<?> decided, CurrentCaller.Work call) {}

    PlainCall(Exchange exchange, LimitedMethod method, HandlerMethod handler) {
        this.exchange = exchange;
        this.method = method;
        this.handler = handler;
    }

    Mono<HandlerResult> through(HandlerAdapter adapter, ServerWebExchange web) {

        return adapter.handle(web, new OnCopy(handler, ControllerCopies.of(handler.getBean(), this::around)))
                .singleOptional()
                .flatMap(result -> {
                    Postponed late = postponed;
                    return late == null
                            ? Mono.justOrEmpty(result)
                            : late.decided.then(Mono.defer(() -> callLate(late.call, result.orElse(null), web)));
                });
    }

    private @Nullable Object around(Method called, @Nullable Object[] arguments, CurrentCaller.Work call)
            throws Throwable {
        // The controller's model attributes, binders and exception handlers come this way too.
        if (!called.getName().equals(handler.getMethod().getName())
                || !Arrays.equals(
                        called.getParameterTypes(), handler.getMethod().getParameterTypes())) {
            return call.run();
        }
        CompletableFuture<?> decided = method.prepayAsync(exchange, arguments);
        if (decided.isDone() && !decided.isCompletedExceptionally()) {
            return CurrentCaller.as(exchange, call);
        }
        postponed = new Postponed(Resumption.after(decided), call);
        Class<?> type = called.getReturnType();
        return type == void.class ? null : Array.get(Array.newInstance(type, 1), 0);
    }

    /** There is no placeholder for a handler that writes the response itself. */
    private Mono<HandlerResult> callLate(
            CurrentCaller.Work call, @Nullable HandlerResult placeholder, ServerWebExchange web) {
        DispatchExceptionHandler onError = placeholder == null ? null : placeholder.getExceptionHandler();
        Object value;
        try {
            value = CurrentCaller.as(exchange, call);
        } catch (Throwable failure) {
            return onError == null ? Mono.error(failure) : onError.handleError(web, failure);
        }
        if (placeholder == null) {
            return Mono.empty();
        }
        HandlerResult result = new HandlerResult(
                placeholder.getHandler(), value, placeholder.getReturnTypeSource(), placeholder.getBindingContext());
        return Mono.just(onError == null ? result : result.setExceptionHandler(onError));
    }

    private static final class OnCopy extends HandlerMethod {

        OnCopy(HandlerMethod handler, Object copy) {
            super(handler, copy, false);
        }
    }
}
