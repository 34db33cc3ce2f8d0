package dev.ratelimit.spring.web;

import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletRequestWrapper;
import jakarta.servlet.http.HttpServletRequest;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import org.springframework.web.filter.ForwardedHeaderFilter;

/**
 * A request as it arrived: the peer's address and the forwarding header's lines. Each of Boot's forwarded-header
 * strategies rewrites these in its own way, and two of them believe the entry that the client wrote.
 */
record Hop(@Nullable String peer, List<String> lines) {

    static final String ATTRIBUTE = Hop.class.getName();

    private static final String SPRING_WRAPPERS = ForwardedHeaderFilter.class.getName();
    private static final boolean JETTY =
            ClassUtils.isPresent("org.eclipse.jetty.server.Request", Hop.class.getClassLoader());

    static Hop of(HttpServletRequest request, String header) {
        if (request.getAttribute(ATTRIBUTE) instanceof Hop beforeTomcatsValve) {
            return beforeTomcatsValve;
        }
        HttpServletRequest original = request;
        ServletRequest inner = request;
        while (inner instanceof ServletRequestWrapper wrapper) {
            inner = wrapper.getRequest();
            if (wrapper.getClass().getName().startsWith(SPRING_WRAPPERS)) {
                original = (HttpServletRequest) inner;
            }
        }
        String jettyPeer = JETTY ? JettyPeer.ifRewritten(inner) : null;
        return new Hop(jettyPeer != null ? jettyPeer : original.getRemoteAddr(), lines(original, header));
    }

    static List<String> lines(HttpServletRequest request, String header) {
        Enumeration<String> lines = request.getHeaders(header);
        return lines == null || !lines.hasMoreElements() ? List.of() : Collections.list(lines);
    }
}
