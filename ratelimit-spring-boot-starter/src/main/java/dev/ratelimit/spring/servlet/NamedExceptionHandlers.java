package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.RateLimitExceededException;
import java.lang.reflect.Method;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.http.MediaType;
import org.springframework.web.HttpMediaTypeNotAcceptableException;
import org.springframework.web.context.request.ServletWebRequest;
import org.springframework.web.method.ControllerAdviceBean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.annotation.ExceptionHandlerMappingInfo;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.servlet.handler.HandlerExceptionResolverComposite;
import org.springframework.web.servlet.mvc.method.annotation.ExceptionHandlerExceptionResolver;
import org.springframework.web.servlet.mvc.method.annotation.ServletInvocableHandlerMethod;

/**
 * Calls the application's {@code @ExceptionHandler} that names {@link RateLimitExceededException}, if it has one. Spring
 * MVC would stop at the first class with a catch-all.
 */
final class NamedExceptionHandlers extends ExceptionHandlerExceptionResolver {

    private final Map<ControllerAdviceBean, ExceptionHandlerMethodResolver> inAdvice = new LinkedHashMap<>();
    private final Map<Class<?>, ExceptionHandlerMethodResolver> inControllers = new ConcurrentHashMap<>();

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
        setContentNegotiationManager(own.getContentNegotiationManager());
        inAdvice.putAll(own.getExceptionHandlerAdviceCache());
    }

    @Override
    protected @Nullable ServletInvocableHandlerMethod getExceptionHandlerMethod(
            @Nullable HandlerMethod handler, Exception refusal, ServletWebRequest request) {
        Class<?> controller = handler == null ? null : handler.getBeanType();
        if (handler != null) {
            Method own = naming(
                    inControllers.computeIfAbsent(handler.getBeanType(), ExceptionHandlerMethodResolver::new), request);
            if (own != null) {
                return new ServletInvocableHandlerMethod(handler.getBean(), own);
            }
        }
        for (var advice : inAdvice.entrySet()) {
            Method method =
                    advice.getKey().isApplicableToBeanType(controller) ? naming(advice.getValue(), request) : null;
            if (method != null) {
                return new ServletInvocableHandlerMethod(advice.getKey().resolveBean(), method);
            }
        }
        return null;
    }

    private @Nullable Method naming(ExceptionHandlerMethodResolver methods, ServletWebRequest request) {
        if (!methods.hasExceptionMappings()) {
            return null;
        }
        for (MediaType accepted : acceptedTypes(request)) {
            ExceptionHandlerMappingInfo mapping =
                    methods.resolveExceptionMappingByExceptionType(RateLimitExceededException.class, accepted);
            if (mapping != null && mapping.getExceptionTypes().contains(RateLimitExceededException.class)) {
                if (!mapping.getProducibleTypes().isEmpty()) {
                    request.getRequest()
                            .setAttribute(
                                    HandlerMapping.PRODUCIBLE_MEDIA_TYPES_ATTRIBUTE, mapping.getProducibleTypes());
                }
                return mapping.getHandlerMethod();
            }
        }
        return null;
    }

    private List<MediaType> acceptedTypes(ServletWebRequest request) {
        try {
            return getContentNegotiationManager().resolveMediaTypes(request);
        } catch (HttpMediaTypeNotAcceptableException malformed) {
            return List.of(MediaType.ALL);
        }
    }

    @Override
    protected boolean hasGlobalExceptionHandlers() {
        return !inAdvice.isEmpty();
    }
}
