package dev.ratelimit.spring.web;

import dev.ratelimit.spring.policy.Claim;
import dev.ratelimit.spring.policy.Outcome;
import jakarta.servlet.AsyncEvent;
import jakarta.servlet.AsyncListener;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Follows a request to its outcome, synchronous or not, and settles its {@code count-only} permits by it. */
final class Settlement implements AsyncListener {

    /** Spring's own holder is set only further down the chain in an application with {@code @EnableWebMvc}. */
    private static final ThreadLocal<Exchange> PENDING = new ThreadLocal<>();

    private final Exchange exchange;
    private final HttpServletRequest request;
    private final HttpServletResponse response;

    /** The claims of beans called on the way, from any thread. Fixed once {@link #ended}. */
    private final List<Claim> adopted = new ArrayList<>();

    private boolean ended;

    Settlement(Exchange exchange, HttpServletRequest request, HttpServletResponse response) {
        this.exchange = exchange;
        this.request = request;
        this.response = response;
    }

    /** Returns the exchange whose outcome this thread is producing. */
    static @Nullable Exchange pending() {
        return PENDING.get();
    }

    void follow(FilterChain chain) throws IOException, ServletException {
        boolean returned = false;
        exchange.settlement = this;
        PENDING.set(exchange);
        try {
            chain.doFilter(request, response);
            returned = true;
        } catch (IOException | ServletException | RuntimeException e) {
            exchange.note(e);
            throw e;
        } finally {
            PENDING.remove();
            if (request.isAsyncStarted()) {
                request.getAsyncContext().addListener(this);
            } else {
                // A client that hangs up once it has read the status has still been told that status.
                settle(
                        returned || response.isCommitted()
                                ? response.getStatus()
                                : HttpServletResponse.SC_INTERNAL_SERVER_ERROR);
            }
        }
    }

    /** Takes over claims that were granted elsewhere. Returns false if the request is over. */
    synchronized boolean adopt(List<Claim> granted) {
        if (!ended) {
            adopted.addAll(granted);
        }
        return !ended;
    }

    private void settle(int status) {
        // Settling can wait for Redis, which must not happen under a monitor: it would pin a virtual thread.
        synchronized (this) {
            ended = true;
        }
        if (exchange.admission.isProvisional() || !adopted.isEmpty()) {
            Outcome outcome = new Outcome(status, exchange.login.isAuthFailure(request, response, status));
            exchange.admission.settle(outcome);
            adopted.forEach(claim -> claim.settle(outcome));
        }
    }

    @Override
    public void onComplete(AsyncEvent event) {
        settle(response.getStatus());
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
