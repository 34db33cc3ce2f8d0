package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.servlet.security.SecurityChains;
import jakarta.servlet.Filter;
import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.WriteListener;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.util.List;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.web.servlet.AbstractFilterRegistrationBean;
import org.springframework.http.HttpHeaders;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.cors.CorsConfigurationSource;
import org.springframework.web.filter.CorsFilter;
import org.springframework.web.servlet.HandlerExecutionChain;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.util.ServletRequestPathUtils;

/** Gives a refusal the CORS headers that the request would have got further on, in Security, a filter or MVC. */
final class ApplicationCors {

    private static final Log log = LogFactory.getLog(ApplicationCors.class);

    private final @Nullable SecurityChains security;
    private final SingletonSupplier<List<Filter>> filters;
    private final SingletonSupplier<List<HandlerMapping>> mappings;

    ApplicationCors(BeanFactory beans, @Nullable SecurityChains security) {
        this.security = security;
        this.filters = SingletonSupplier.of(() -> Stream.<Filter>concat(
                        beans.getBeanProvider(CorsFilter.class).orderedStream(),
                        beans.getBeanProvider(AbstractFilterRegistrationBean.class)
                                .orderedStream()
                                .filter(registration -> registration.isEnabled())
                                .map(registration -> registration.getFilter())
                                .filter(CorsFilter.class::isInstance))
                .toList());
        this.mappings = SingletonSupplier.of(() ->
                beans.getBeanProvider(HandlerMapping.class).orderedStream().toList());
    }

    void apply(HttpServletRequest request, HttpServletResponse response) {
        if (request.getHeader(HttpHeaders.ORIGIN) == null
                || response.containsHeader(HttpHeaders.ACCESS_CONTROL_ALLOW_ORIGIN)) {
            return;
        }
        try {
            ServletRequestPathUtils.parseAndCache(request);
            HeadersOnly headersOnly = new HeadersOnly(response);
            List<Filter> inSecurity = security == null ? List.of() : security.filtersFor(request);
            for (Filter filter : Stream.concat(inSecurity.stream(), filters.obtain().stream())
                    .toList()) {
                if (filter instanceof CorsFilter && !headersOnly.denied) {
                    filter.doFilter(request, headersOnly, (sameRequest, sameResponse) -> {});
                }
            }
            CorsConfigurationSource inMvc = headersOnly.denied ? null : ofHandler(request);
            if (inMvc != null) {
                new CorsFilter(inMvc).doFilter(request, headersOnly, (sameRequest, sameResponse) -> {});
            }
        } catch (Exception e) {
            log.debug("A refusal goes without CORS headers, as its request is malformed or has no handler", e);
        }
    }

    private @Nullable CorsConfigurationSource ofHandler(HttpServletRequest request) throws Exception {
        for (HandlerMapping mapping : mappings.obtain()) {
            HandlerExecutionChain handler = mapping.getHandler(request);
            if (handler != null) {
                for (HandlerInterceptor interceptor : handler.getInterceptorList()) {
                    if (interceptor instanceof CorsConfigurationSource source) {
                        return source;
                    }
                }
                return null;
            }
        }
        return null;
    }

    /** Discards the 403 with which Spring answers an origin that is not allowed. */
    private static final class HeadersOnly extends HttpServletResponseWrapper {

        boolean denied;

        HeadersOnly(HttpServletResponse response) {
            super(response);
        }

        @Override
        public void setStatus(int status) {
            denied = true;
        }

        @Override
        public void flushBuffer() {}

        @Override
        public ServletOutputStream getOutputStream() {
            return new ServletOutputStream() {
                @Override
                public void write(int b) {}

                @Override
                public boolean isReady() {
                    return true;
                }

                @Override
                public void setWriteListener(WriteListener listener) {}
            };
        }
    }
}
