package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.http.RequestHead;
import jakarta.servlet.http.HttpServletRequest;
import java.util.Collection;
import java.util.Collections;
import org.jspecify.annotations.Nullable;

/** The head of a servlet request. */
record ServletHead(HttpServletRequest request) implements RequestHead {

    @Override
    public String method() {
        return request.getMethod();
    }

    @Override
    public @Nullable String header(String name) {
        return request.getHeader(name);
    }

    @Override
    public Collection<String> headerNames() {
        return Collections.list(request.getHeaderNames());
    }

    @Override
    public @Nullable String query() {
        return request.getQueryString();
    }

    @Override
    public long contentLength() {
        return request.getContentLengthLong();
    }
}
