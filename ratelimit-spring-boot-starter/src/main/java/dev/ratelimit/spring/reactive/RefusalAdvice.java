package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.RateLimitExceededException;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * Answers a refusal that a handler throws, ahead of any advice that would map every exception to a 500. WebFlux asks
 * the advice before {@link LimitedHandlers} can see such an exception.
 */
@ControllerAdvice
@Order(Ordered.HIGHEST_PRECEDENCE)
final class RefusalAdvice {

    private final Refusals refusals;

    RefusalAdvice(Refusals refusals) {
        this.refusals = refusals;
    }

    @ExceptionHandler(RateLimitExceededException.class)
    Mono<Void> answer(Throwable failure, ServerWebExchange web) {
        RateLimitExceededException refusal = Refusals.toAnswer(web, failure);
        return refusal == null ? Mono.error(failure) : refusals.answerInHandler(web, refusal);
    }
}
