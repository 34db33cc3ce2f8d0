package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.http.Refusal;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.core.Ordered;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.ModelAndView;

/** Turns a refusal within a handler into the 429, ahead of any advice that would map every exception to a 500. */
final class RefusalResolver implements HandlerExceptionResolver, Ordered {

    private static final Log log = LogFactory.getLog(RefusalResolver.class);

    private final Refusals refusals;
    private final SingletonSupplier<NamedExceptionHandlers> named;

    RefusalResolver(Refusals refusals, ApplicationContext context) {
        this.refusals = refusals;
        this.named = SingletonSupplier.of(() -> new NamedExceptionHandlers(context));
    }

    @Override
    public @Nullable ModelAndView resolveException(
            HttpServletRequest request, HttpServletResponse response, @Nullable Object handler, Exception failure) {
        RateLimitExceededException refusal = Refusal.in(failure);
        if (refusal == null || response.isCommitted()) {
            Exchange exchange = Exchanges.existing(request);
            if (exchange != null) {
                exchange.note(failure);
            }
            return null;
        }
        Refusal answer = refusals.writeHead(request, response, refusal);
        ModelAndView answered = named.obtain().resolveException(request, response, handler, refusal);
        if (answered != null) {
            return answered;
        }
        try {
            refusals.writeBody(request, response, refusal, answer);
        } catch (IOException e) {
            log.debug("The client left before its refusal was written", e);
        }
        return new ModelAndView();
    }

    /** Just ahead of Spring MVC's own resolvers. */
    @Override
    public int getOrder() {
        return -1;
    }
}
