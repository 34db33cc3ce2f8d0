package dev.ratelimit.spring.client;

import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.Reservation;
import dev.ratelimit.spring.engine.ReactorThreads;
import java.lang.ref.Cleaner;
import java.util.concurrent.CompletableFuture;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFilterFunction;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * Limits the calls of a {@code WebClient} as {@link RateLimitInterceptor} does those of a {@code RestClient}, and never
 * blocks. Each subscription is a call, and keeps its slot until its body has been read or it is cancelled.
 */
public final class RateLimitExchangeFilter implements ExchangeFilterFunction {
    private static final Cleaner DROPPED = Cleaner.create();

    private final KeyedRateLimiter limiter;

    /**
     * Creates a filter.
     *
     * @throws IllegalArgumentException if there is no such policy
     */
    public RateLimitExchangeFilter(RateLimiters limiters, String policy) {
        this.limiter = limiters.policy(policy);
    }

    @Override
    public Mono<ClientResponse> filter(ClientRequest request, ExchangeFunction next) {
        return Mono.defer(() -> {
            OutgoingCall call = new OutgoingCall(limiter, request.url());
            Turn turn = new Turn(call.reserveAsync(ReactorThreads.executor()));
            return Mono.fromFuture(turn.reservation, true)
                    .onErrorMap(RateLimitExceededException.class, RateLimitExceededException::asOutgoing)
                    .flatMap(granted -> next.exchange(request))
                    .map(response -> {
                        call.answered(response.statusCode(), response.headers().asHttpHeaders(), false);
                        return turn.lastingThrough(response);
                    })
                    .switchIfEmpty(Mono.fromRunnable(turn::end))
                    .doOnError(failure -> turn.end())
                    .doOnCancel(turn::end);
        });
    }

    /** A call's place in the queue, and then its slot. */
    private static final class Turn {
        final CompletableFuture<Reservation> reservation;
        private final Cleaner.Cleanable ending;

        Turn(CompletableFuture<Reservation> reservation) {
            this.reservation = reservation;
            // Another filter may drop a response unread, and nothing else would ever free its slot.
            this.ending = DROPPED.register(this, () -> {
                reservation.cancel(false);
                var unused = reservation.thenAccept(Reservation::close);
            });
        }

        /** The slot is free before the reader learns that the body has ended, so its next call finds it. */
        ClientResponse lastingThrough(ClientResponse response) {
            return response.mutate()
                    .body(body -> Flux.using(() -> this, turn -> body, Turn::end))
                    .build();
        }

        void end() {
            ending.clean();
        }
    }
}
