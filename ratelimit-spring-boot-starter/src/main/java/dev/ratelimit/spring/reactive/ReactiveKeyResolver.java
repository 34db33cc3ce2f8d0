package dev.ratelimit.spring.reactive;

import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * A bean that supplies the key part {@code bean:<its name>} in WebFlux. It runs after Spring Security and the
 * application's own filters, unless its policy counts failed logins.
 */
@FunctionalInterface
public interface ReactiveKeyResolver {

    /** Returns whose request this is. After no value, a blank or an error, the client's address is used. */
    Mono<String> resolve(ServerWebExchange exchange);
}
