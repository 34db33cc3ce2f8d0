package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.reactive.security.WebSecurityChains;
import java.util.List;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.web.cors.reactive.CorsWebFilter;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Gives a refusal the CORS headers that the request would have got further on, in Security, a filter or a mapping. */
final class ApplicationCors {

    private static final Log log = LogFactory.getLog(ApplicationCors.class);

    private final @Nullable WebSecurityChains security;
    private final List<CorsWebFilter> filters;
    private final List<HandlerMapping> mappings;

    ApplicationCors(BeanFactory beans, @Nullable WebSecurityChains security) {
        this.security = security;
        this.filters = beans.getBeanProvider(WebFilter.class)
                .orderedStream()
                .filter(CorsWebFilter.class::isInstance)
                .map(CorsWebFilter.class::cast)
                .toList();
        this.mappings =
                beans.getBeanProvider(HandlerMapping.class).orderedStream().toList();
    }

    /** An origin that is not allowed gets a 403 here, which the refusal's own status then replaces. */
    Mono<Void> apply(ServerWebExchange web) {
        ServerHttpResponse response = web.getResponse();
        if (web.getRequest().getHeaders().getFirst(HttpHeaders.ORIGIN) == null
                || new ReactiveHeaders(response).has(HttpHeaders.ACCESS_CONTROL_ALLOW_ORIGIN)) {
            return Mono.empty();
        }
        Flux<WebFilter> inSecurity = security == null ? Flux.empty() : security.filtersFor(web);
        Flux<Mono<?>> ofFilters = inSecurity
                .ofType(CorsWebFilter.class)
                .concatWith(Flux.fromIterable(filters))
                .map(filter -> Mono.defer(() -> filter.filter(web, same -> Mono.empty())));
        // A mapping applies its CORS configuration as it finds the handler.
        Mono<?> ofHandler = Flux.fromIterable(mappings)
                .concatMap(mapping -> mapping.getHandler(web))
                .next();
        return ofFilters
                .concatWithValues(ofHandler)
                .concatMap(step -> HttpStatus.FORBIDDEN.equals(response.getStatusCode()) ? Mono.empty() : step.then())
                .then()
                .onErrorResume(e -> {
                    log.debug("A refusal goes without CORS headers, as its request is malformed or has no handler", e);
                    return Mono.empty();
                });
    }
}
