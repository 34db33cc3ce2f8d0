package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.engine.AsyncRequest;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.CurrentCaller;
import java.lang.reflect.Method;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.core.MethodParameter;
import org.springframework.core.ReactiveAdapter;
import org.springframework.core.ReactiveAdapterRegistry;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** One type of publisher that methods return. Loaded only if Reactor is there. */
final class Publishers {
    /** The method's body runs here after a wait, and it may block as it might have on its caller's thread. */
    static final Executor AFTER_WAIT = task -> Schedulers.boundedElastic().schedule(task);

    private final ReactiveAdapter adapter;

    /** What happens for one subscriber. */
    interface Subscription {
        /**
         * Returns the call, whose result is the publisher that the method or its fallback has returned.
         *
         * @param known the caller in the subscriber's context
         */
        AsyncCall call(@Nullable Caller known, boolean mayBlock);
    }

    /** What happens first for a subscriber within a request that has no thread. */
    interface InRequest {
        Preparation prepare(AsyncRequest request);
    }

    /**
     * What comes before such a call.
     *
     * @param ready what it has to wait for
     * @param handler makes the call if it is the request's handler, which that has then decided
     */
    record Preparation(CompletableFuture<?> ready, CurrentCaller.@Nullable Work handler) {}

    private Publishers(ReactiveAdapter adapter) {
        this.adapter = adapter;
    }

    /** Returns null for a type that is no publisher, does not wait for a subscriber, or is a subclass that cannot be made. */
    static @Nullable Publishers of(Class<?> type) {
        ReactiveAdapter adapter = ReactiveAdapterRegistry.getSharedInstance().getAdapter(type);
        return adapter != null && adapter.getDescriptor().isDeferred() && adapter.getReactiveType() == type
                ? new Publishers(adapter)
                : null;
    }

    /** Within a proxy, Spring turns a Kotlin function that suspends into a publisher. */
    static @Nullable Publishers ofSuspending(Method method) {
        return of(
                new MethodParameter(method, -1).getParameterType().getName().equals("kotlinx.coroutines.flow.Flow")
                        ? Flux.class
                        : Mono.class);
    }

    boolean hasManyValues() {
        return adapter.isMultiValue();
    }

    /** Returns a publisher that makes a call for each subscriber. */
    Object defer(InRequest inRequest, Subscription subscription) {
        Flux<Object> deferred = Flux.deferContextual(context -> {
            Caller known = context.getOrDefault(CurrentCaller.ATTRIBUTE, null);
            Flux<Object> ownCall = Flux.using(
                    () -> subscription.call(known, !Schedulers.isInNonBlockingThread()),
                    call -> Mono.fromFuture(call.returned, true).flatMapMany(this::toPublisher),
                    AsyncCall::close);
            if (!(known instanceof AsyncRequest request)) {
                return ownCall;
            }
            Preparation preparation = inRequest.prepare(request);
            CurrentCaller.Work handler = preparation.handler;
            return Mono.fromFuture(preparation.ready, true)
                    .thenMany(handler == null ? ownCall : Flux.defer(() -> call(handler)));
        });
        return adapter.fromPublisher(hasManyValues() ? deferred : deferred.singleOrEmpty());
    }

    private Publisher<Object> call(CurrentCaller.Work handler) {
        try {
            Object returned = handler.run();
            return returned == null ? Mono.empty() : toPublisher(returned);
        } catch (Throwable failure) {
            return Mono.error(failure);
        }
    }

    /** The fallback of a function that suspends need not suspend, and then returns a plain value. */
    private Publisher<Object> toPublisher(Object returned) {
        return adapter.getReactiveType().isInstance(returned) ? adapter.toPublisher(returned) : Mono.just(returned);
    }

    /** See {@link Completion#follow}. */
    Object follow(Object returned, CallInProgress call) {
        Publisher<Object> source = toPublisher(returned);
        return adapter.fromPublisher(
                hasManyValues()
                        ? Flux.using(
                                () -> call, unused -> Flux.from(source).doOnError(call::failed), CallInProgress::end)
                        : Mono.using(
                                () -> call,
                                unused -> Mono.from(source)
                                        .doOnSuccess(call::succeeded)
                                        .doOnError(call::failed),
                                CallInProgress::end));
    }
}
