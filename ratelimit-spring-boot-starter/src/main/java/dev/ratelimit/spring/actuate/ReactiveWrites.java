package dev.ratelimit.spring.actuate;

import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.core.Ordered;
import org.springframework.http.HttpMethod;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.ServerWebExchangeDecorator;
import org.springframework.web.server.ServerWebInputException;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import org.springframework.web.util.pattern.PathPattern;
import org.springframework.web.util.pattern.PathPatternParser;
import reactor.core.publisher.Mono;

/** In WebFlux, tells {@link StrictWrites} which policy a write's path names, and names the cause of an unreadable body. */
final class ReactiveWrites implements WebFilter, Ordered {

    private final SingletonSupplier<List<PathPattern>> patterns;

    ReactiveWrites(ObjectProvider<PathMappedEndpoints> endpoints) {
        PathPatternParser parser = new PathPatternParser();
        parser.setCaseSensitive(false);
        patterns = SingletonSupplier.of(() ->
                RateLimitsEndpoint.writePatterns(endpoints).map(parser::parse).toList());
    }

    /** Reads the endpoint's path, so that no event loop has to. */
    void fetchPatterns() {
        patterns.obtain();
    }

    @Override
    public Mono<Void> filter(ServerWebExchange web, WebFilterChain chain) {
        ServerHttpRequest request = web.getRequest();
        if (request.getMethod().equals(HttpMethod.POST) || request.getMethod().equals(HttpMethod.DELETE)) {
            for (PathPattern pattern : patterns.obtain()) {
                if (pattern.matches(request.getPath().pathWithinApplication())) {
                    return chain.filter(new WithSelector(web))
                            .onErrorResume(ServerWebInputException.class, unreadable -> refuse(web.getResponse()));
                }
            }
        }
        return chain.filter(web);
    }

    private static Mono<Void> refuse(ServerHttpResponse response) {
        response.setStatusCode(HttpStatus.BAD_REQUEST);
        response.getHeaders().setContentType(MediaType.APPLICATION_JSON);
        byte[] body = StrictWrites.UNREADABLE_BODY.getBytes(StandardCharsets.UTF_8);
        return response.writeWith(Mono.just(response.bufferFactory().wrap(body)));
    }

    /** The very last, so that it sees the path that the endpoint is found by. */
    @Override
    public int getOrder() {
        return Ordered.LOWEST_PRECEDENCE;
    }

    /** The actuator passes on each of the path's variables. */
    private static final class WithSelector extends ServerWebExchangeDecorator {

        WithSelector(ServerWebExchange web) {
            super(web);
        }

        @Override
        @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
        public <T> @Nullable T getAttribute(String name) {
            T value = super.getAttribute(name);
            if (!name.equals(HandlerMapping.URI_TEMPLATE_VARIABLES_ATTRIBUTE) || !(value instanceof Map<?, ?> path)) {
                return value;
            }
            Map<Object, Object> variables = new HashMap<>(path);
            variables.put(StrictWrites.SELECTOR_IN_PATH, path.get(RateLimitsEndpoint.SELECTOR));
            return (T) variables;
        }
    }
}
