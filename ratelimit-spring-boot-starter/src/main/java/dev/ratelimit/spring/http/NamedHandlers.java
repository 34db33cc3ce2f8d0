package dev.ratelimit.spring.http;

import dev.ratelimit.spring.RateLimitExceededException;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.http.MediaType;
import org.springframework.web.method.ControllerAdviceBean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.annotation.ExceptionHandlerMappingInfo;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;

/**
 * Finds the application's {@code @ExceptionHandler} that names {@link RateLimitExceededException}. Spring would stop at
 * the first class with a catch-all.
 */
public final class NamedHandlers {

    private final Map<ControllerAdviceBean, ExceptionHandlerMethodResolver> inAdvice;
    private final Map<Class<?>, ExceptionHandlerMethodResolver> inControllers = new ConcurrentHashMap<>();

    /** A handler, and the types that it produces if it names any. */
    public record Found(Object bean, Method method, Set<MediaType> producibleTypes) {}

    /** Creates a search of the controllers, and then of the advice in its order. */
    public NamedHandlers(Map<ControllerAdviceBean, ExceptionHandlerMethodResolver> inAdvice) {
        this.inAdvice = inAdvice;
    }

    public @Nullable Found find(@Nullable HandlerMethod handler, Supplier<List<MediaType>> accepted) {
        Class<?> controller = handler == null ? null : handler.getBeanType();
        if (handler != null) {
            var own = inControllers.computeIfAbsent(handler.getBeanType(), ExceptionHandlerMethodResolver::new);
            Found found = naming(own, handler::getBean, accepted);
            if (found != null) {
                return found;
            }
        }
        for (var advice : inAdvice.entrySet()) {
            Found found = advice.getKey().isApplicableToBeanType(controller)
                    ? naming(advice.getValue(), advice.getKey()::resolveBean, accepted)
                    : null;
            if (found != null) {
                return found;
            }
        }
        return null;
    }

    private static @Nullable Found naming(
            ExceptionHandlerMethodResolver methods, Supplier<Object> bean, Supplier<List<MediaType>> accepted) {
        if (!methods.hasExceptionMappings()) {
            return null;
        }
        for (MediaType type : accepted.get()) {
            ExceptionHandlerMappingInfo mapping =
                    methods.resolveExceptionMappingByExceptionType(RateLimitExceededException.class, type);
            if (mapping != null && mapping.getExceptionTypes().contains(RateLimitExceededException.class)) {
                return new Found(bean.get(), mapping.getHandlerMethod(), mapping.getProducibleTypes());
            }
        }
        return null;
    }
}
