package dev.ratelimit.spring.web;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.policy.Admission;
import dev.ratelimit.spring.policy.Mode;
import dev.ratelimit.spring.policy.Policy;
import dev.ratelimit.spring.web.PathPolicies.Match;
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
import org.springframework.http.HttpHeaders;
import org.springframework.web.cors.CorsUtils;

/**
 * Applies policies by their paths. Ahead of Spring Security there is no principal, and failed logins never get past it,
 * so with Security there is one of these on each side. A policy is charged by the first that can.
 */
public final class RateLimitFilter implements Filter {

    private static final List<String> NEVER_IN_PREFLIGHT =
            List.of(HttpHeaders.AUTHORIZATION, "X-Api-Key", HttpHeaders.TRANSFER_ENCODING);

    private final Supplier<PathPolicies> paths;
    private final Exchanges exchanges;
    private final Refusals refusals;
    private final @Nullable SecurityChains securityBehind;
    private final boolean settles;

    /**
     * Creates a filter.
     *
     * @param securityBehind Spring Security, if this stands ahead of it
     * @param outermost whether no other of these stands ahead of this one
     */
    public RateLimitFilter(
            Supplier<PathPolicies> paths,
            Exchanges exchanges,
            Refusals refusals,
            @Nullable SecurityChains securityBehind,
            boolean outermost) {
        this.paths = paths;
        this.exchanges = exchanges;
        this.refusals = refusals;
        this.securityBehind = securityBehind;
        this.settles = outermost && exchanges.dependOnOutcomes();
    }

    @Override
    public void doFilter(ServletRequest servletRequest, ServletResponse servletResponse, FilterChain chain)
            throws IOException, ServletException {
        HttpServletRequest request = (HttpServletRequest) servletRequest;
        HttpServletResponse response = (HttpServletResponse) servletResponse;
        if (settles && request.getDispatcherType() == DispatcherType.REQUEST) {
            new Settlement(exchanges.of(request, response), request, response)
                    .follow((sameRequest, sameResponse) -> limit(request, response, chain));
        } else {
            limit(request, response, chain);
        }
    }

    private void limit(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        List<Match> matches =
                isExempt(request, response) ? List.of() : paths.get().match(request);
        Exchange exchange = matches.isEmpty() ? Exchanges.existing(request) : exchanges.of(request, response);
        HttpServletResponse onward = response;
        if (exchange != null) {
            RateLimitExceededException refusal = admit(exchange, matches, request, response);
            if (refusal != null) {
                exchange.admission.withdraw();
                refusals.answerInFilter(request, response, refusal);
                return;
            }
            if (!matches.isEmpty()) {
                QuotaHeaders.write(exchange.admission.claims(), response);
                onward = ExposedHeaders.follow(request, response);
            }
        }
        try {
            chain.doFilter(request, onward);
        } catch (ServletException | RuntimeException failure) {
            // Later filters, other servlets and views are out of reach of Spring MVC's exception resolvers.
            RateLimitExceededException refusal = Refusals.in(failure);
            if (refusal == null || response.isCommitted()) {
                throw failure;
            }
            refusals.answerInFilter(request, response, refusal);
        }
    }

    private @Nullable RateLimitExceededException admit(
            Exchange exchange, List<Match> matches, HttpServletRequest request, HttpServletResponse response) {
        Admission admission = exchange.admission;
        // Whatever was charged before this point has paid for authentication, or for the handler that forwarded here.
        admission.commit();
        boolean atLoginUrl = securityBehind != null && securityBehind.isLogin(request, response);
        exchange.login.atLoginUrl |= atLoginUrl;
        exchange.login.reachedApplication |= securityBehind == null;
        if (securityBehind != null && !atLoginUrl && !matches.isEmpty() && securityBehind.isEndpoint(request)) {
            securityBehind.asSessionUser(request, () -> claim(exchange, matches, true));
        } else {
            claim(exchange, matches, securityBehind == null || atLoginUrl);
        }
        return admission.admit();
    }

    private static void claim(Exchange exchange, List<Match> matches, boolean lastChance) {
        for (Match match : matches) {
            Policy policy = match.entry().policy();
            if ((lastChance || match.entry().early())
                    && policy.mode() != Mode.OFF
                    && !exchange.admission.hasDecided(policy)) {
                exchange.admission.add(policy.claim(
                        exchange, policy.spec().key(), match, policy.spec().cost(), null));
            }
        }
    }

    /** A forward is charged like a request, for the policies not yet charged, unless it only renders a page. */
    private boolean isExempt(HttpServletRequest request, HttpServletResponse response) {
        return isPreflight(request, response)
                || (request.getDispatcherType() == DispatcherType.FORWARD
                        && (request.getAttribute(RequestDispatcher.ERROR_STATUS_CODE) != null
                                || request.getServletPath().startsWith("/WEB-INF/")));
    }

    /** A browser's preflight has neither credentials nor a body. Authentication would check those of an imitation. */
    private boolean isPreflight(HttpServletRequest request, HttpServletResponse response) {
        return CorsUtils.isPreFlightRequest(request)
                && request.getContentLengthLong() <= 0
                && NEVER_IN_PREFLIGHT.stream().allMatch(name -> request.getHeader(name) == null)
                && !(securityBehind != null
                        && request.getQueryString() != null
                        && securityBehind.isLogin(request, response));
    }
}
