package dev.ratelimit.spring.web;

import jakarta.servlet.http.HttpServletRequest;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import org.springframework.http.server.PathContainer;
import org.springframework.http.server.PathContainer.Element;
import org.springframework.http.server.PathContainer.PathSegment;
import org.springframework.web.util.ServletRequestPathUtils;
import org.springframework.web.util.UriUtils;

/** The paths by which a request could reach a handler. */
final class RequestPaths {

    private RequestPaths() {}

    /**
     * Returns the path as Spring MVC sees it and, if that differs, without dot segments and spare slashes, as a plain
     * servlet or a later rewriting filter would.
     */
    static List<PathContainer> of(HttpServletRequest request) {
        PathContainer path = parse(request);
        String text = path.value();
        boolean tidy = !text.isEmpty()
                && (text.length() == 1 || !text.endsWith("/"))
                && !text.contains("//")
                && !text.contains("/.")
                && text.indexOf('%') < 0
                && text.indexOf(';') < 0;
        return tidy ? List.of(path) : List.of(path, tidied(path));
    }

    private static PathContainer parse(HttpServletRequest request) {
        try {
            return ServletRequestPathUtils.parse(request).pathWithinApplication();
        } catch (IllegalArgumentException malformed) {
            String decoded = request.getServletPath() + Objects.toString(request.getPathInfo(), "");
            return PathContainer.parsePath(UriUtils.encodePath(decoded, StandardCharsets.UTF_8));
        }
    }

    private static PathContainer tidied(PathContainer path) {
        Deque<String> segments = new ArrayDeque<>();
        for (Element element : path.elements()) {
            if (element instanceof PathSegment segment) {
                switch (segment.valueToMatch()) {
                    case "", "." -> {}
                    case ".." -> segments.pollLast();
                    default -> segments.add(segment.value());
                }
            }
        }
        return PathContainer.parsePath("/" + String.join("/", segments));
    }
}
