package dev.ratelimit.spring.reactive;

import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** A bean that puts WebFlux requests in tiers, ahead of {@code keys}, {@code addresses} and {@code roles}. */
@FunctionalInterface
public interface ReactiveTierResolver {

    /**
     * Returns the name of one of a policy's tiers, or no value to leave the choice to the configuration. A policy that
     * runs ahead of authentication asks before there is a principal, and before the application's own filters.
     */
    Mono<String> resolve(ServerWebExchange exchange, String policy);
}
