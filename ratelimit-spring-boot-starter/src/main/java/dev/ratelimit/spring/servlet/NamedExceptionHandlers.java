package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.http.NamedHandlers;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.http.MediaType;
import org.springframework.web.HttpMediaTypeNotAcceptableException;
import org.springframework.web.context.request.ServletWebRequest;
import org.springframework.web.method.ControllerAdviceBean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.servlet.handler.HandlerExceptionResolverComposite;
import org.springframework.web.servlet.mvc.method.annotation.ExceptionHandlerExceptionResolver;
import org.springframework.web.servlet.mvc.method.annotation.ServletInvocableHandlerMethod;

/** Has Spring MVC call the exception handler that {@link NamedHandlers} finds, if there is one. */
final class NamedExceptionHandlers extends ExceptionHandlerExceptionResolver {

    private final Map<ControllerAdviceBean, ExceptionHandlerMethodResolver> inAdvice = new LinkedHashMap<>();
    private final NamedHandlers named = new NamedHandlers(inAdvice);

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
        NamedHandlers.Found found = named.find(handler, () -> acceptedTypes(request));
        if (found == null) {
            return null;
        }
        if (!found.producibleTypes().isEmpty()) {
            request.getRequest().setAttribute(HandlerMapping.PRODUCIBLE_MEDIA_TYPES_ATTRIBUTE, found.producibleTypes());
        }
        return new ServletInvocableHandlerMethod(found.bean(), found.method());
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
