package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.RateLimitExceededException;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** A bean that writes the body of every refusal in WebFlux, in place of the problem or page. */
@FunctionalInterface
public interface ReactiveRejectionHandler {

    /** Writes the body. The status and the headers are already set. */
    Mono<Void> handle(ServerWebExchange exchange, RateLimitExceededException refusal);
}
