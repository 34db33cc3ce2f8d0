package dev.ratelimit.spring.reactive;

import java.lang.reflect.Array;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.ui.Model;
import org.springframework.util.ClassUtils;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.BindingContext;
import org.springframework.web.reactive.DispatchExceptionHandler;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.result.view.Rendering;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * Makes of a postponed call what WebFlux would have made of it at once. WebFlux has seen a placeholder, and has made no
 * result of a null one if the handler declares its status or can reach the response.
 */
final class LateResult {

    /** Stand-ins for what may name a view, so that WebFlux makes a result with the model that the view needs. */
    private static final List<Object> PLACEHOLDERS =
            List.of("", Rendering.view("").build(), CompletableFuture.completedFuture(null));

    private final HandlerAdapter adapter;
    private final HandlerMethod handler;
    private final ServerWebExchange web;
    private final List<@Nullable Object> arguments;
    private final @Nullable HttpStatusCode declared;
    private final @Nullable HandlerResult ofPlaceholder;

    LateResult(
            HandlerAdapter adapter,
            HandlerMethod handler,
            ServerWebExchange web,
            List<@Nullable Object> arguments,
            @Nullable HttpStatusCode declared,
            @Nullable HandlerResult ofPlaceholder) {
        this.adapter = adapter;
        this.handler = handler;
        this.web = web;
        this.arguments = arguments;
        this.declared = declared;
        this.ofPlaceholder = ofPlaceholder;
    }

    static @Nullable Object placeholder(Class<?> type) {
        if (type.isPrimitive()) {
            return type == void.class ? null : Array.get(Array.newInstance(type, 1), 0);
        }
        return PLACEHOLDERS.stream().filter(type::isInstance).findFirst().orElse(null);
    }

    Mono<HandlerResult> returned(@Nullable Object value) {
        if (declared != null) {
            web.getResponse().setStatusCode(declared);
        }
        if (mayAnswerItself()) {
            if (value == null) {
                return Mono.empty();
            }
            if (value instanceof CompletionStage<?> work && returnsNoValue()) {
                return Mono.fromCompletionStage(work)
                        .then(Mono.<HandlerResult>empty())
                        .onErrorResume(this::failed);
            }
        }
        HandlerResult result = new HandlerResult(handler, value, handler.getReturnType(), bindingContext());
        return Mono.just(result.setExceptionHandler((exchange, failure) -> failed(failure)));
    }

    Mono<HandlerResult> failed(Throwable failure) {
        // Only a result gives access to the controller's exception handlers.
        Mono<HandlerResult> any = ofPlaceholder != null
                ? Mono.just(ofPlaceholder)
                : adapter.handle(web, harmless()).onErrorComplete();
        HttpStatusCode status = web.getResponse().getStatusCode();
        return any.mapNotNull(HandlerResult::getExceptionHandler)
                .defaultIfEmpty((exchange, unhandled) -> Mono.error(unhandled))
                .flatMap((DispatchExceptionHandler own) -> {
                    web.getResponse().setStatusCode(status);
                    return own.handleError(web, failure);
                });
    }

    private boolean mayAnswerItself() {
        return declared != null
                || arguments.stream()
                        .anyMatch(each -> each instanceof ServerWebExchange || each instanceof ServerHttpResponse);
    }

    private boolean returnsNoValue() {
        return ResolvableType.forMethodParameter(handler.getReturnType())
                        .getGeneric()
                        .toClass()
                == Void.class;
    }

    private BindingContext bindingContext() {
        if (ofPlaceholder != null) {
            return ofPlaceholder.getBindingContext();
        }
        BindingContext context = new BindingContext();
        for (Object argument : arguments) {
            if (argument instanceof Model model) {
                context.getModel().addAllAttributes(model.asMap());
            }
        }
        return context;
    }

    /** Calls the controller's {@code getClass}, which no advice sees. */
    private HandlerMethod harmless() {
        return new HandlerMethod(handler.getBean(), ClassUtils.getMethod(Object.class, "getClass"));
    }
}
