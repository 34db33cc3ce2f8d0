package dev.ratelimit.spring.reactive;

import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import dev.ratelimit.spring.engine.CurrentCaller;
import org.springframework.web.method.HandlerMethod;
import dev.ratelimit.spring.aop.LimitedMethod;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;


import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.DispatchExceptionHandler;
import reactor.core.publisher.Mono;
import java.lang.reflect.Array;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;

/**
 * One call of a limited handler that returns no publisher, and so can neither read a Reactor context nor wait.
 *
 * <p>WebFlux has no hook between reading the arguments and making the call, so it is given a proxy of the controller
 * for this request. That decides with the arguments, and calls the controller with the request bound to the thread. If
 * the decision takes time, it returns a placeholder instead, and the real call supplies the result later.
 */
final class PlainCall implements MethodInterceptor {

    private final Exchange exchange;
    private final LimitedMethod method;
    private final HandlerMethod handler;

    /** Set if the proxy has returned a placeholder. */
    private volatile @Nullable Postponed postponed;

    private record Postponed(Mono<?> decided, MethodInvocation call) {}

    PlainCall(Exchange exchange, LimitedMethod method, HandlerMethod handler) {
        this.exchange = exchange;
        this.method = method;
        this.handler = handler;
    }

    Mono<HandlerResult> through(HandlerAdapter adapter, ServerWebExchange web) {
        ProxyFactory proxy = new ProxyFactory(handler.getBean());
        proxy.setProxyTargetClass(AopUtils.isCglibProxy(handler.getBean()));
        proxy.addAdvice(this);
        return adapter.handle(web, new OnProxy(handler, proxy.getProxy(handler.getBeanType().getClassLoader())))
                .singleOptional()
                .flatMap(result -> {
                    Postponed late = postponed;
                    return late == null
                            ? Mono.justOrEmpty(result)
                            : late.decided.then(Mono.defer(() -> callLate(late.call, result.orElse(null), web)));
                });
    }

    @Override
    public @Nullable Object invoke(MethodInvocation call) throws Throwable {
        // The controller's model attributes, binders and exception handlers come this way too.
        if (!call.getMethod().getName().equals(handler.getMethod().getName())
                || !Arrays.equals(call.getMethod().getParameterTypes(), handler.getMethod().getParameterTypes())) {
            return call.proceed();
        }
        CompletableFuture<?> decided = method.prepayAsync(exchange, call.getArguments());
        if (decided.isDone() && !decided.isCompletedExceptionally()) {
            return CurrentCaller.as(exchange, call::proceed);
        }
        postponed = new Postponed(Resumption.after(decided), call);
        Class<?> type = call.getMethod().getReturnType();
        return type == void.class ? null : Array.get(Array.newInstance(type, 1), 0);
    }

    /** There is no placeholder for a handler that writes the response itself. */
    private Mono<HandlerResult> callLate(MethodInvocation call, @Nullable HandlerResult placeholder, ServerWebExchange web) {
        DispatchExceptionHandler onError = placeholder == null ? null : placeholder.getExceptionHandler();
        Object value;
        try {
            value = CurrentCaller.as(exchange, call::proceed);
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

    private static final class OnProxy extends HandlerMethod {

        OnProxy(HandlerMethod handler, Object proxy) {
            super(handler, proxy, false);
        }
    }
}
