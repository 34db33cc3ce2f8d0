package dev.ratelimit.spring.reactive;

import java.util.function.BooleanSupplier;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import reactor.core.publisher.Flux;

/** A request that asks before its body is read. A reader that is told no gets no signal. */
final class WatchedBody extends ServerHttpRequestDecorator {

    private final BooleanSupplier startsReading;

    WatchedBody(ServerHttpRequest request, BooleanSupplier startsReading) {
        super(request);
        this.startsReading = startsReading;
    }

    /** Each copy of a request fetches the body, so only a subscription shows that it is read. */
    @Override
    public Flux<DataBuffer> getBody() {
        return Flux.defer(() -> startsReading.getAsBoolean() ? super.getBody() : Flux.never());
    }
}
