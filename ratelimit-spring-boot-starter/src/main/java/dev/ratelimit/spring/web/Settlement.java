package dev.ratelimit.spring.web;

import jakarta.servlet.AsyncEvent;
import jakarta.servlet.AsyncListener;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Follows a request to its outcome, synchronous or not, and settles its {@code count-only} permits by it. */
record Settlement(Exchange exchange, HttpServletRequest request, HttpServletResponse response)
        implements AsyncListener {

    /** Spring's own holder is set only further down the chain in an application with {@code @EnableWebMvc}. */
    private static final ThreadLocal<Exchange> PENDING = new ThreadLocal<>();

    /** Returns the exchange whose outcome this thread is producing. */
    static @Nullable Exchange pending() {
        return PENDING.get();
    }

    void follow(FilterChain chain) throws IOException, ServletException {
        int status = HttpServletResponse.SC_INTERNAL_SERVER_ERROR;
        PENDING.set(exchange);
        try {
            chain.doFilter(request, response);
            status = response.getStatus();
        } catch (IOException | ServletException | RuntimeException e) {
            exchange.note(e);
            throw e;
        } finally {
            PENDING.remove();
            if (exchange.admission.isProvisional()) {
                if (request.isAsyncStarted()) {
                    request.getAsyncContext().addListener(this);
                } else {
                    exchange.settle(request, response, status);
                }
            }
        }
    }

    @Override
    public void onComplete(AsyncEvent event) {
        exchange.settle(request, response, response.getStatus());
    }

    @Override
    public void onStartAsync(AsyncEvent event) {
        event.getAsyncContext().addListener(this);
    }

    @Override
    public void onTimeout(AsyncEvent event) {}

    @Override
    public void onError(AsyncEvent event) {}
}
