package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.http.RequestHead;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.reactive.ServerHttpRequest;

/** The head of a WebFlux request. */
record ReactiveHead(ServerHttpRequest request) implements RequestHead {

    @Override
    public String method() {
        return request.getMethod().name();
    }

    @Override
    public @Nullable String header(String name) {
        return request.getHeaders().getFirst(name);
    }

    /** The methods that list the names differ between Spring's versions. */
    @Override
    public Collection<String> headerNames() {
        List<String> names = new ArrayList<>();
        request.getHeaders().forEach((name, lines) -> names.add(name));
        return names;
    }

    @Override
    public @Nullable String query() {
        return request.getURI().getRawQuery();
    }

    @Override
    public long contentLength() {
        return request.getHeaders().getContentLength();
    }
}
