package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.Reservation;
import org.springframework.web.server.ServerWebExchange;

/** Gives a WebFlux handler or filter what its request has paid, to settle at the true cost. */
public final class ReactiveReservations {

    private static final Reservation NOTHING = new Reservation() {
        @Override
        public void settle(long permits) {}

        @Override
        public void close() {}
    };

    private ReactiveReservations() {}

    /**
     * Returns what a request has paid under a policy. It can be settled on any thread, which never waits for the store.
     * With {@code ratelimit.enabled=false} it does nothing.
     *
     * @throws IllegalArgumentException if there is no such policy
     * @throws IllegalStateException if neither its paths nor the handler's annotations have applied it to the request
     */
    public static Reservation of(ServerWebExchange exchange, String policy) {
        Exchange limited = Exchange.of(exchange);
        return limited == null ? NOTHING : limited.reservation(policy);
    }
}
