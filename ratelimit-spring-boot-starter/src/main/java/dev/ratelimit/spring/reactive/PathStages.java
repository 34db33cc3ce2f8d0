package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.http.Deferral;
import dev.ratelimit.spring.http.LimitedRequest;
import dev.ratelimit.spring.http.PathPolicies;
import dev.ratelimit.spring.http.PathPolicies.Match;
import dev.ratelimit.spring.reactive.security.WebSecurityChains;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.web.cors.reactive.CorsUtils;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Mono;

/** Applies policies by their paths, in the passes of {@link RateLimitWebFilter}. A policy is charged by the first that can. */
final class PathStages {

    final Deferral deferral = new Deferral();

    private final Exchanges exchanges;
    private final Refusals refusals;
    private final RequestPaths requestPaths;
    private final @Nullable WebSecurityChains security;
    private volatile @Nullable PathPolicies paths;
    private volatile @Nullable PathPolicies managementPaths;

    PathStages(
            Exchanges exchanges, Refusals refusals, RequestPaths requestPaths, @Nullable WebSecurityChains security) {
        this.exchanges = exchanges;
        this.refusals = refusals;
        this.requestPaths = requestPaths;
        this.security = security;
    }

    void use(PathPolicies patterns) {
        paths = patterns;
    }

    void useOnManagementPort(PathPolicies patterns) {
        managementPaths = patterns;
    }

    /** A policy that needs the user waits, unless Spring Security is going to answer by itself. */
    Mono<Void> beforeSecurity(Exchange exchange, ServerWebExchange web, WebFilterChain chain) {
        WebSecurityChains chains = Objects.requireNonNull(security);
        List<Match> matches = chains.isEmpty() ? List.of() : match(web);
        if (matches.isEmpty()) {
            return chain.filter(web);
        }
        if (isPreflight(web)) {
            // A login may take its credentials from the query of an imitation.
            return chains.isLogin(web)
                    .flatMap(isLogin -> isLogin && web.getRequest().getURI().getRawQuery() != null
                            ? admit(exchange, matches, web, chain)
                            : chain.filter(web));
        }
        if (matches.stream().allMatch(Match::isEarly)) {
            return admit(exchange, matches, web, chain);
        }
        return chains.isLogin(web)
                .flatMap(isLogin -> isLogin ? Mono.just(true) : isEndpoint(chains, exchange, web))
                .flatMap(lastChance -> admit(exchange, lastChance ? matches : early(matches), web, chain));
    }

    private static List<Match> early(List<Match> matches) {
        return matches.stream().filter(Match::isEarly).toList();
    }

    /** Anonymous callers at the same address must not keep the session's user from signing out. */
    private static Mono<Boolean> isEndpoint(WebSecurityChains chains, Exchange exchange, ServerWebExchange web) {
        return chains.isEndpoint(web)
                .flatMap(is ->
                        is ? chains.sessionUser(web).doOnNext(exchange::signIn).thenReturn(true) : Mono.just(false));
    }

    Mono<Void> afterSecurity(Exchange exchange, ServerWebExchange web, WebFilterChain chain) {
        exchange.admission().commit();
        exchange.login.noteReachedApplication();
        List<Match> matches = isPreflight(web) ? List.of() : match(web);
        if (matches.isEmpty()) {
            return chain.filter(web);
        }
        Mono<Void> answered = admit(exchange, deferral.defer(exchange, matches), web, chain);
        return exchange.hasDeferred()
                ? answered.doOnSuccess(done -> deferral.checkReached(exchange, exchange.status(), "WebFilter"))
                : answered;
    }

    /** A filter in between may have rewritten the path, and the policies of both paths then apply. */
    Mono<Void> last(Exchange exchange, ServerWebExchange web, WebFilterChain chain) {
        if (!deferral.hasTakenOver() || isPreflight(web)) {
            return chain.filter(web);
        }
        List<Match> matches = new ArrayList<>(exchange.takeDeferred());
        for (Match match : match(web)) {
            if (matches.stream().noneMatch(earlier -> earlier.policy() == match.policy())) {
                matches.add(match);
            }
        }
        return admit(exchange, matches, web, chain);
    }

    private List<Match> match(ServerWebExchange web) {
        PathPolicies management = managementPaths;
        boolean isManagement = management != null && exchanges.isManagement(web);
        PathPolicies policies = isManagement ? management : paths;
        if (policies == null || policies.isEmpty()) {
            return List.of();
        }
        return isManagement
                ? RequestPaths.matchWithin(policies, web.getRequest())
                : requestPaths.match(policies, web.getRequest());
    }

    private static boolean isPreflight(ServerWebExchange web) {
        return CorsUtils.isPreFlightRequest(web.getRequest()) && new ReactiveHead(web.getRequest()).isBare();
    }

    private Mono<Void> admit(Exchange exchange, List<Match> matches, ServerWebExchange web, WebFilterChain chain) {
        // A policy that is off stays in, because the live changes that are fetched for it may turn it on.
        List<Match> due = matches.stream()
                .filter(match -> !exchange.admission().hasDecided(match.policy()))
                .toList();
        if (due.isEmpty()) {
            return chain.filter(web);
        }
        Mono<Void> fetched = Mono.empty();
        for (Match match : due) {
            fetched = fetched.then(
                    exchange.fetch(match.policy(), match.policy().spec().key()));
        }
        return fetched.then(Mono.defer(() -> exchange.admit(exchange.claims(due))))
                .singleOptional()
                .flatMap(refusing -> {
                    if (refusing.isPresent()) {
                        return refuse(exchange, refusing.get(), due, web);
                    }
                    exchange.writeQuotas();
                    return chain.filter(web);
                });
    }

    private Mono<Void> refuse(Exchange exchange, Claim refusing, List<Match> matches, ServerWebExchange web) {
        exchange.takeDeferred();
        Refusals.notePattern(web, LimitedRequest.patternOf(refusing, matches));
        return Resumption.after(exchange.admission().withdrawAsync())
                .then(Mono.defer(() -> refusals.answerInFilter(web, refusing.toException())));
    }
}
