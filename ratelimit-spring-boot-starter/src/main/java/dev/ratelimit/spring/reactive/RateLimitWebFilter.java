package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.RateLimitExceededException;
import org.springframework.core.Ordered;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Mono;

/**
 * One pass of {@link PathStages}: ahead of Spring Security, where there is no principal and which failed logins never
 * get past, just after it, or behind the application's own filters.
 */
final class RateLimitWebFilter implements WebFilter, Ordered {

    /** The order of Spring Security's filter, which WebFlux has no setting for. */
    static final int SECURITY_ORDER = -100;

    private final int order;
    private final Pass pass;
    private final Refusals refusals;

    interface Pass {
        Mono<Void> run(Exchange exchange, ServerWebExchange web, WebFilterChain chain);
    }

    RateLimitWebFilter(int order, Pass pass, Refusals refusals) {
        this.order = order;
        this.pass = pass;
        this.refusals = refusals;
    }

    @Override
    public Mono<Void> filter(ServerWebExchange web, WebFilterChain chain) {
        // Later filters and functional routes are out of reach of a controller's exception handling.
        return Mono.deferContextual(context -> pass.run(Exchange.enter(web, context), web, chain))
                .onErrorResume(failure -> {
                    RateLimitExceededException refusal = Refusals.toAnswer(web, failure);
                    return refusal == null ? Mono.error(failure) : refusals.answerInFilter(web, refusal);
                });
    }

    @Override
    public int getOrder() {
        return order;
    }
}
