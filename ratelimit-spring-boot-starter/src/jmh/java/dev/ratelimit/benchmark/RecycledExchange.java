package dev.ratelimit.benchmark;

import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.mock.http.server.reactive.MockServerHttpRequest;
import org.springframework.mock.http.server.reactive.MockServerHttpResponse;
import org.springframework.mock.web.server.MockServerWebExchange;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebHandler;
import reactor.core.publisher.Mono;

/** One exchange for 1,000 clients in turn, and its handler. A new mock would cost more than the filter under test. */
final class RecycledExchange implements WebHandler {

    private final InetSocketAddress[] addresses = Arrays.stream(Recycled.addresses(1000, 4))
            .map(address -> new InetSocketAddress(address, 50_000))
            .toArray(InetSocketAddress[]::new);
    private final List<Supplier<? extends Mono<Void>>> beforeCommit = new ArrayList<>();
    private int client;

    /** Both libraries send quota headers, so a request without any was not counted. */
    boolean passedWithQuota;

    private final MockServerHttpRequest mock =
            MockServerHttpRequest.get(Recycled.PATH).build();

    final ServerHttpRequest request = new ServerHttpRequestDecorator(mock) {
        @Override
        public InetSocketAddress getRemoteAddress() {
            return addresses[client];
        }
    };

    final ServerHttpResponse response = new MockServerHttpResponse() {
        @Override
        public void beforeCommit(Supplier<? extends Mono<Void>> action) {
            beforeCommit.add(action);
        }
    };

    private final ServerWebExchange exchange = MockServerWebExchange.from(mock)
            .mutate()
            .request(request)
            .response(response)
            .build();

    void recycle() {
        client = (client + 1) % addresses.length;
        exchange.getAttributes().clear();
        response.getHeaders().clear();
        beforeCommit.clear();
        passedWithQuota = false;
    }

    /** Returns the exchange, with any wrappers that a library has put around its request and response. */
    ServerWebExchange of(ServerHttpRequest given, ServerHttpResponse answer) {
        return given.equals(request) && answer.equals(response)
                ? exchange
                : exchange.mutate().request(given).response(answer).build();
    }

    @Override
    public Mono<Void> handle(ServerWebExchange onward) {
        beforeCommit.forEach(action -> action.get().subscribe());
        passedWithQuota = !response.getHeaders().isEmpty();
        return Mono.empty();
    }
}
