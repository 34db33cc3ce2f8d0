package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.http.NamedHandlers;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.http.MediaType;
import org.springframework.web.method.ControllerAdviceBean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;
import org.springframework.web.reactive.BindingContext;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.reactive.HandlerResultHandler;
import org.springframework.web.reactive.accept.HeaderContentTypeResolver;
import org.springframework.web.reactive.result.method.HandlerMethodArgumentResolver;
import org.springframework.web.reactive.result.method.InvocableHandlerMethod;
import org.springframework.web.reactive.result.method.annotation.ModelMethodArgumentResolver;
import org.springframework.web.reactive.result.method.annotation.PrincipalMethodArgumentResolver;
import org.springframework.web.reactive.result.method.annotation.ServerWebExchangeMethodArgumentResolver;
import org.springframework.web.reactive.result.method.annotation.WebSessionMethodArgumentResolver;
import org.springframework.web.server.NotAcceptableStatusException;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Calls the exception handler that {@link NamedHandlers} finds, if there is one, and writes its result. */
final class NamedExceptionHandlers {

    private final NamedHandlers named;
    private final List<HandlerResultHandler> writers;
    private final List<HandlerMethodArgumentResolver> arguments;

    NamedExceptionHandlers(ApplicationContext context) {
        Map<ControllerAdviceBean, ExceptionHandlerMethodResolver> inAdvice = new LinkedHashMap<>();
        for (ControllerAdviceBean advice : ControllerAdviceBean.findAnnotatedBeans(context)) {
            Class<?> type = advice.getBeanType();
            if (type != null && type != RefusalAdvice.class) {
                inAdvice.put(advice, new ExceptionHandlerMethodResolver(type));
            }
        }
        this.named = new NamedHandlers(inAdvice);
        this.writers = context.getBeanProvider(HandlerResultHandler.class)
                .orderedStream()
                .toList();
        ReactiveAdapterRegistry adapters = ReactiveAdapterRegistry.getSharedInstance();
        this.arguments = List.of(
                new ServerWebExchangeMethodArgumentResolver(adapters),
                new ModelMethodArgumentResolver(adapters),
                new PrincipalMethodArgumentResolver(adapters),
                new WebSessionMethodArgumentResolver(adapters));
    }

    /** Returns null if the application has no such handler. */
    @Nullable
    Mono<Void> answer(ServerWebExchange web, RateLimitExceededException refusal) {
        Object mapped = web.getAttribute(HandlerMapping.BEST_MATCHING_HANDLER_ATTRIBUTE);
        HandlerMethod handler = mapped instanceof HandlerMethod method ? method.createWithResolvedBean() : null;
        NamedHandlers.Found found = named.find(handler, () -> acceptedTypes(web));
        if (found == null) {
            return null;
        }
        web.getAttributes().remove(HandlerMapping.PRODUCIBLE_MEDIA_TYPES_ATTRIBUTE);
        if (!found.producibleTypes().isEmpty()) {
            web.getAttributes().put(HandlerMapping.PRODUCIBLE_MEDIA_TYPES_ATTRIBUTE, found.producibleTypes());
        }
        InvocableHandlerMethod method = new InvocableHandlerMethod(found.bean(), found.method());
        method.setArgumentResolvers(arguments);
        return method.invoke(
                        web,
                        new BindingContext(),
                        Stream.of(refusal, handler).filter(Objects::nonNull).toArray())
                .flatMap(result -> writers.stream()
                        .filter(writer -> writer.supports(result))
                        .findFirst()
                        .orElseThrow()
                        .handleResult(web, result));
    }

    private static List<MediaType> acceptedTypes(ServerWebExchange web) {
        try {
            return new HeaderContentTypeResolver().resolveMediaTypes(web);
        } catch (NotAcceptableStatusException malformed) {
            return List.of(MediaType.ALL);
        }
    }
}
