package dev.ratelimit.spring.web;

import dev.ratelimit.spring.RateLimitExceededException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.context.request.ServletWebRequest;
import org.springframework.web.method.ControllerAdviceBean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;
import org.springframework.web.servlet.handler.HandlerExceptionResolverComposite;
import org.springframework.web.servlet.mvc.method.annotation.ExceptionHandlerExceptionResolver;
import org.springframework.web.servlet.mvc.method.annotation.ServletInvocableHandlerMethod;

/**
 * Calls the application's {@code @ExceptionHandler} that names {@link RateLimitExceededException}, if it has one. Spring
 * MVC would stop at the first class with a catch-all.
 */
final class NamedExceptionHandlers extends ExceptionHandlerExceptionResolver {

    private final Map<ControllerAdviceBean, Method> inAdvice = new LinkedHashMap<>();
    private final Map<Class<?>, Optional<Method>> inControllers = new ConcurrentHashMap<>();

    NamedExceptionHandlers(ApplicationContext context) {
        context.getBeanProvider(HandlerExceptionResolverComposite.class).stream()
                .flatMap(composite -> composite.getExceptionResolvers().stream())
                .filter(ExceptionHandlerExceptionResolver.class::isInstance)
                .findFirst()
                .ifPresent(resolver -> imitate((ExceptionHandlerExceptionResolver) resolver));
        afterPropertiesSet();
    }

    private void imitate(ExceptionHandlerExceptionResolver own) {
        if (own.getArgumentResolvers() != null && own.getReturnValueHandlers() != null) {
            setArgumentResolvers(own.getArgumentResolvers().getResolvers());
            setReturnValueHandlers(own.getReturnValueHandlers().getHandlers());
        }
        own.getExceptionHandlerAdviceCache()
                .forEach((advice, methods) -> naming(methods).ifPresent(method -> inAdvice.put(advice, method)));
    }

    private static Optional<Method> naming(ExceptionHandlerMethodResolver methods) {
        return Optional.ofNullable(methods.resolveMethodByExceptionType(RateLimitExceededException.class))
                .filter(method -> {
                    ExceptionHandler mapping =
                            AnnotatedElementUtils.findMergedAnnotation(method, ExceptionHandler.class);
                    Class<?>[] named = mapping != null && mapping.exception().length > 0
                            ? mapping.exception()
                            : method.getParameterTypes();
                    return Arrays.asList(named).contains(RateLimitExceededException.class);
                });
    }

    @Override
    protected @Nullable ServletInvocableHandlerMethod getExceptionHandlerMethod(
            @Nullable HandlerMethod handler, Exception refusal, ServletWebRequest request) {
        Class<?> controller = handler == null ? null : handler.getBeanType();
        if (handler != null) {
            Optional<Method> own = inControllers.computeIfAbsent(
                    handler.getBeanType(), type -> naming(new ExceptionHandlerMethodResolver(type)));
            if (own.isPresent()) {
                return new ServletInvocableHandlerMethod(handler.getBean(), own.get());
            }
        }
        for (Map.Entry<ControllerAdviceBean, Method> advice : inAdvice.entrySet()) {
            if (advice.getKey().isApplicableToBeanType(controller)) {
                return new ServletInvocableHandlerMethod(advice.getKey().resolveBean(), advice.getValue());
            }
        }
        return null;
    }

    @Override
    protected boolean hasGlobalExceptionHandlers() {
        return !inAdvice.isEmpty();
    }
}
