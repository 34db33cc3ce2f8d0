package dev.ratelimit.spring.actuate;

import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.http.HttpMethod;
import org.springframework.http.HttpStatus;
import java.util.List;
import org.springframework.http.MediaType;
import org.springframework.beans.factory.ObjectProvider;
import java.util.Objects;
import org.springframework.core.Ordered;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.web.util.pattern.PathPattern;
import org.springframework.web.util.pattern.PathPatternParser;
import org.springframework.util.function.SingletonSupplier;
import java.nio.charset.StandardCharsets;
import java.util.stream.Stream;


import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import org.springframework.web.server.ServerWebInputException;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import reactor.core.publisher.Mono;

import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;

/** In WebFlux, tells {@link StrictWrites} which policy a write's path names, and names the cause of an unreadable body. */
final class ReactiveWrites implements WebFilter, Ordered {

    private final SingletonSupplier<List<PathPattern>> patterns;

    ReactiveWrites(ObjectProvider<PathMappedEndpoints> endpoints) {
        PathPatternParser parser = new PathPatternParser();
        parser.setCaseSensitive(false);
        patterns = SingletonSupplier.of(() -> endpoints.stream()
                .flatMap(paths -> Stream.ofNullable(paths.getPath(EndpointId.of(RateLimitsEndpoint.ID))))
                .map(path -> parser.parse(path + "/{" + RateLimitsEndpoint.SELECTOR + "}"))
                .toList());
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
                PathPattern.PathMatchInfo match = pattern.matchAndExtract(request.getPath().pathWithinApplication());
                if (match != null) {
                    String policy = Objects.requireNonNull(match.getUriVariables().get(RateLimitsEndpoint.SELECTOR));
                    return chain.filter(web.mutate().request(new WithSelector(request, policy)).build())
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

    /** The actuator lets the query replace a field of the body, so a client cannot choose this one. */
    private static final class WithSelector extends ServerHttpRequestDecorator {

        private final String policy;

        WithSelector(ServerHttpRequest request, String policy) {
            super(request);
            this.policy = policy;
        }

        @Override
        public MultiValueMap<String, String> getQueryParams() {
            MultiValueMap<String, String> query = new LinkedMultiValueMap<>(super.getQueryParams());
            query.set(StrictWrites.SELECTOR_IN_PATH, policy);
            return query;
        }
    }
}
