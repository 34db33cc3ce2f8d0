package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.http.ResponseHeaders;
import java.util.Collection;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.reactive.ServerHttpResponse;

/** The headers of a WebFlux response. */
record ReactiveHeaders(ServerHttpResponse response) implements ResponseHeaders {

    @Override
    public boolean has(String name) {
        return response.getHeaders().getFirst(name) != null;
    }

    @Override
    public Collection<String> lines(String name) {
        return HeaderLines.of(response.getHeaders(), name);
    }

    @Override
    public void set(String name, @Nullable String value) {

        if (value == null) {
            HeaderLines.remove(response.getHeaders(), name);
        } else {
            response.getHeaders().set(name, value);
        }
    }
}
