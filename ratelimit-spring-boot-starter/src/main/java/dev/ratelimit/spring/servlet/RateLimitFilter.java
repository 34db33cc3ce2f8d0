package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.engine.WaitingRoom;
import dev.ratelimit.spring.http.LimitedRequest;
import dev.ratelimit.spring.http.PathPolicies;
import dev.ratelimit.spring.http.PathPolicies.Match;
import dev.ratelimit.spring.http.Refusal;
import dev.ratelimit.spring.servlet.security.SecurityChains;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.web.cors.CorsUtils;

/**
 * Applies policies by their paths. Ahead of Spring Security there is no principal, and failed logins never get past it,
 * so with Security there is one of these on each side. A policy is charged by the first that can, which may
 * be the {@link LastFilter}.
 */
final class RateLimitFilter implements Filter {

    private final Supplier<PathPolicies> paths;
    private final Exchanges exchanges;
    private final Refusals refusals;
    private final @Nullable SecurityChains securityBehind;
    private final @Nullable LastFilter last;
    private final boolean settles;

    /**
     * Creates a filter.
     *
     * @param securityBehind Spring Security, if this filter stands ahead of it
     * @param last the filter behind the application's own, if this one stands just ahead of those
     */
    RateLimitFilter(
            Supplier<PathPolicies> paths,
            @Nullable SecurityChains securityBehind,
            @Nullable LastFilter last,
            Exchanges exchanges,
            Refusals refusals) {
        this.paths = paths;
        this.securityBehind = securityBehind;
        this.exchanges = exchanges;
        this.refusals = refusals;
        this.last = last;
        this.settles = exchanges.policies.dependsOnOutcomes();
    }

    @Override
    public void doFilter(ServletRequest servletRequest, ServletResponse servletResponse, FilterChain chain)
            throws IOException, ServletException {
        HttpServletRequest request = (HttpServletRequest) servletRequest;
        HttpServletResponse response = (HttpServletResponse) servletResponse;
        WaitingRoom.markServerThread();
        Exchange exchange = settles ? exchanges.of(request, response) : null;
        try {
            if (exchange != null && !exchange.isFollowed) {
                new OutcomeListener(exchange, response)
                        .follow(
                                request,
                                (watchedRequest, watchedResponse) -> limit(
                                        (HttpServletRequest) watchedRequest,
                                        (HttpServletResponse) watchedResponse,
                                        chain));
            } else {
                limit(request, response, chain);
            }
        } finally {
            if (exchanges.policies.mayHaveSlots()) {
                ResponseEnd.afterDispatch(request);
            }
        }
    }

    private void limit(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        List<Match> matches = match(request, response);
        Exchange exchange = matches.isEmpty() ? Exchanges.existing(request) : exchanges.of(request, response);
        HttpServletResponse onward = response;
        if (exchange != null) {
            // An earlier pass, ahead of Spring Security or before a forward, has paid for work that is now done.
            exchange.admission().commit();
            if (securityBehind == null) {
                exchange.login.noteReachedApplication();
            }
        }
        if (exchange != null && !matches.isEmpty()) {
            if (!admit(exchange, matches, claims(exchange, matches, request, response), request, response, refusals)) {
                return;
            }
            onward = ExposedHeaders.follow(request, response);
        }
        if (securityBehind == null && exchanges.policies.mayHaveSlots()) {
            onward = ResponseEnd.watch(onward, exchanges.of(request, response));
        }
        try {
            chain.doFilter(request, onward);
            if (last != null && exchange != null) {
                last.checkReached(exchange, request, response);
            }
        } catch (ServletException | RuntimeException failure) {
            // Later filters, other servlets and views are out of reach of Spring MVC's exception resolvers.
            RateLimitExceededException refusal = Refusal.in(failure);
            if (refusal == null || response.isCommitted()) {
                throw failure;
            }
            refusals.answerInFilter(request, response, refusal);
        }
    }

    /** Decides claims, and writes the quota headers. Returns false if it has answered with a refusal. */
    static boolean admit(
            Exchange exchange,
            List<Match> matches,
            List<Claim> claims,
            HttpServletRequest request,
            HttpServletResponse response,
            Refusals refusals)
            throws IOException {
        Claim refusing = exchange.admission().admit(claims);
        if (refusing == null) {
            exchange.writeQuotas();
            return true;
        }
        exchange.admission().withdraw();
        exchange.takeDeferred();
        ServerObservations.notePattern(request, LimitedRequest.patternOf(refusing, matches));
        refusals.answerInFilter(request, response, refusing.toException());
        return false;
    }

    private List<Match> match(HttpServletRequest request, HttpServletResponse response) {
        PathPolicies policies = paths.get();
        return policies.isEmpty() || isExempt(request, response)
                ? List.of()
                : policies.match(
                        request.getMethod(), RequestPaths.of(request, policies.servletPath()), request::getHeader);
    }

    /** Ahead of Spring Security, a policy that needs the user waits, unless Security is going to answer by itself. */
    private List<Claim> claims(
            Exchange exchange, List<Match> matches, HttpServletRequest request, HttpServletResponse response) {
        if (securityBehind == null) {
            return exchange.claims(last == null ? matches : last.defer(exchange, matches));
        }
        if (securityBehind.isLogin(request, response)) {
            return exchange.claims(matches);
        }
        return securityBehind.isEndpoint(request)
                ? securityBehind.asSessionUser(request, () -> exchange.claims(matches))
                : exchange.earlyClaims(matches);
    }

    /** A forward is charged like a request, for the policies not yet charged, unless it only renders a page. */
    private boolean isExempt(HttpServletRequest request, HttpServletResponse response) {
        return isPreflight(request, response)
                || (request.getDispatcherType() != DispatcherType.REQUEST
                        && (request.getAttribute(RequestDispatcher.ERROR_STATUS_CODE) != null
                                || request.getServletPath().startsWith("/WEB-INF/")));
    }

    /** Authentication would check the credentials of an imitation of a preflight. */
    private boolean isPreflight(HttpServletRequest request, HttpServletResponse response) {
        return CorsUtils.isPreFlightRequest(request)
                && new ServletHead(request).isBare()
                && !(securityBehind != null
                        && request.getQueryString() != null
                        && securityBehind.isLogin(request, response));
    }
}
