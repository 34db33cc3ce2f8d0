package dev.ratelimit.spring.actuate;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.nio.charset.StandardCharsets;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.core.Ordered;
import org.springframework.http.MediaType;
import org.springframework.http.converter.HttpMessageNotReadableException;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.View;

/** Names the cause when Spring MVC cannot read the body of a write, which then never reaches the endpoint. */
final class UnreadableBodies implements HandlerExceptionResolver, Ordered {

    private static final View BAD_REQUEST = (model, request, response) -> {
        response.setStatus(HttpServletResponse.SC_BAD_REQUEST);
        response.setContentType(MediaType.APPLICATION_JSON_VALUE);
        response.getOutputStream().write(StrictWrites.UNREADABLE_BODY.getBytes(StandardCharsets.UTF_8));
    };

    private final ObjectProvider<PathMappedEndpoints> endpoints;

    UnreadableBodies(ObjectProvider<PathMappedEndpoints> endpoints) {
        this.endpoints = endpoints;
    }

    @Override
    public @Nullable ModelAndView resolveException(
            HttpServletRequest request, HttpServletResponse response, @Nullable Object handler, Exception failure) {
        return failure instanceof HttpMessageNotReadableException && isForTheEndpoint(request)
                ? new ModelAndView(BAD_REQUEST)
                : null;
    }

    private boolean isForTheEndpoint(HttpServletRequest request) {
        Object pattern = request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE);
        return RateLimitsEndpoint.writePatterns(endpoints).anyMatch(each -> each.equals(pattern));
    }

    /** Ahead of any advice that would map every exception to a 500. */
    @Override
    public int getOrder() {
        return -1;
    }
}
