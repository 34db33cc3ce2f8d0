package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.http.Deferral;
import dev.ratelimit.spring.http.PathPolicies.Match;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;

/**
 * Stands behind the application's own filters, which may be what tells who the caller is, and charges the policies that
 * {@link RateLimitFilter} has left for it. An application without such filters leaves it none.
 */
final class LastFilter implements Filter {

    private final Refusals refusals;
    final Deferral deferral = new Deferral();

    LastFilter(Refusals refusals) {
        this.refusals = refusals;
    }

    /** See {@link Deferral#defer}. */
    List<Match> defer(Exchange exchange, List<Match> matches) {
        List<Match> others = deferral.defer(exchange, matches);
        if (exchange.hasDeferred()) {
            exchange.hop();
        }
        return others;
    }

    void checkReached(Exchange exchange, HttpServletRequest request, HttpServletResponse response) {
        if (exchange.hasDeferred() && !request.isAsyncStarted()) {
            deferral.checkReached(exchange, response.getStatus(), "servlet filter");
        }
    }

    @Override
    public void doFilter(ServletRequest servletRequest, ServletResponse servletResponse, FilterChain chain)
            throws IOException, ServletException {
        HttpServletRequest request = (HttpServletRequest) servletRequest;
        HttpServletResponse response = (HttpServletResponse) servletResponse;
        Exchange exchange = deferral.hasTakenOver() ? Exchanges.existing(request) : null;
        if (exchange == null || !exchange.hasDeferred()) {
            chain.doFilter(request, response);
            return;
        }
        List<Match> matches = exchange.takeDeferred();
        exchange.rewrap(request, response);
        try {
            if (RateLimitFilter.admit(exchange, matches, exchange.claims(matches), request, response, refusals)) {
                chain.doFilter(request, response);
            }
        } finally {
            // Where a filter in between has gone asynchronous, no other filter of ours is left to free the slots.
            if (request.getDispatcherType() == DispatcherType.ASYNC) {
                ResponseEnd.afterDispatch(request);
            }
        }
    }
}
