package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.aop.AsyncHandlerCall;
import dev.ratelimit.spring.aop.LimitedMethod;
import dev.ratelimit.spring.aop.LimitedMethods;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.Ordered;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.DispatchExceptionHandler;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * Stands in front of the adapter that calls controllers. It decides a handler's annotations before its arguments are
 * read where it can, and answers a refusal ahead of the application's exception handlers.
 */
final class LimitedHandlers implements HandlerAdapter, Ordered {

    private final Refusals refusals;
    private final SingletonSupplier<LimitedMethods> methods;
    private final SingletonSupplier<List<HandlerAdapter>> others;

    /** Fetches its parts late, as they need beans of the application's that may in turn need WebFlux. */
    LimitedHandlers(Refusals refusals, BeanFactory beans) {
        this.refusals = refusals;
        this.methods = SingletonSupplier.of(() -> beans.getBean(LimitedMethods.class));
        this.others = SingletonSupplier.of(() -> beans.getBeanProvider(HandlerAdapter.class)
                .orderedStream()
                .filter(adapter -> !(adapter instanceof LimitedHandlers))
                .toList());
    }

    void fetchParts() {
        methods.obtain();
        others.obtain();
    }

    @Override
    public boolean supports(Object handler) {
        return handler instanceof HandlerMethod;
    }

    @Override
    public Mono<HandlerResult> handle(ServerWebExchange web, Object handler) {
        return Mono.deferContextual(context -> call(Exchange.enter(web, context), web, (HandlerMethod) handler))
                .doOnNext(this::answerLateRefusals)
                .onErrorResume(failure -> answer(web, failure, null));
    }

    private Mono<HandlerResult> call(Exchange exchange, ServerWebExchange web, HandlerMethod handler) {
        HandlerAdapter adapter = adapterOf(handler);
        LimitedMethod method = methods.obtain().handler(handler.getBean(), handler.getMethod());
        if (method == null) {
            exchange.admission().commit();
            return adapter.handle(web, handler);
        }
        Mono<HandlerResult> result = Mono.defer(() -> method.isDeferred()
                ? adapter.handle(web, handler)
                : new PlainCall(exchange, method, handler).through(adapter, web));
        return methods.obtain().decidableEarly(handler.getBean(), handler.getMethod()) == null
                ? result
                : Resumption.after(new AsyncHandlerCall(method, exchange).prepay())
                        .then(result);
    }

    private HandlerAdapter adapterOf(HandlerMethod handler) {
        for (HandlerAdapter adapter : others.obtain()) {
            if (adapter.supports(handler)) {
                return adapter;
            }
        }
        throw new IllegalStateException("No HandlerAdapter supports " + handler);
    }

    /** A publisher is refused only when the response is about to be written. */
    private void answerLateRefusals(HandlerResult result) {
        DispatchExceptionHandler own = result.getExceptionHandler();
        result.setExceptionHandler((web, failure) -> answer(web, failure, own));
    }

    private Mono<HandlerResult> answer(
            ServerWebExchange web, Throwable failure, @Nullable DispatchExceptionHandler own) {
        RateLimitExceededException refusal = Refusals.toAnswer(web, failure);
        if (refusal != null) {
            return refusals.answerInHandler(web, refusal).then(Mono.empty());
        }
        return own == null ? Mono.error(failure) : own.handleError(web, failure);
    }

    @Override
    public int getOrder() {
        return Ordered.HIGHEST_PRECEDENCE;
    }
}
