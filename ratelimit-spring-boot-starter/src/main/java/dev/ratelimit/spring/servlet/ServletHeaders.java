package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.http.ResponseHeaders;
import jakarta.servlet.http.HttpServletResponse;
import java.util.Collection;
import org.jspecify.annotations.Nullable;

/** The headers of a servlet response. */
record ServletHeaders(HttpServletResponse response) implements ResponseHeaders {

    @Override
    public boolean has(String name) {
        return response.containsHeader(name);
    }

    @Override
    public Collection<String> lines(String name) {
        return response.getHeaders(name);
    }

    @Override
    public void set(String name, @Nullable String value) {
        if (value != null || has(name)) {
            response.setHeader(name, value);
        }
    }
}
