package dev.ratelimit.spring.servlet;

import static org.springframework.http.HttpHeaders.ACCESS_CONTROL_ALLOW_ORIGIN;
import static org.springframework.http.HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;

/**
 * Lets a cross-origin page read the quota headers, once the application has allowed its origin. Spring MVC does that
 * after the filter has run, so this response waits for it.
 */
final class ExposedHeaders extends HttpServletResponseWrapper {

    private ExposedHeaders(HttpServletResponse response) {
        super(response);
    }

    static HttpServletResponse follow(HttpServletRequest request, HttpServletResponse response) {
        return request.getHeader(HttpHeaders.ORIGIN) == null ? response : new ExposedHeaders(response);
    }

    @Override
    public void setHeader(String name, @Nullable String value) {
        super.setHeader(name, value);
        afterChanging(name);
    }

    @Override
    public void addHeader(String name, @Nullable String value) {
        super.addHeader(name, value);
        afterChanging(name);
    }

    private void afterChanging(String name) {
        if (ACCESS_CONTROL_ALLOW_ORIGIN.equalsIgnoreCase(name)
                || ACCESS_CONTROL_EXPOSE_HEADERS.equalsIgnoreCase(name)) {
            new ServletHeaders((HttpServletResponse) getResponse()).exposeQuotas();
        }
    }
}
