package dev.ratelimit.spring.servlet;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.MappingMatch;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.springframework.http.server.PathContainer;
import org.springframework.http.server.RequestPath;
import org.springframework.util.StringUtils;
import org.springframework.web.util.UriUtils;

/**
 * The paths, after the context path, by which a request could reach a handler. Spring MVC takes the path as it was sent,
 * {@code UrlHandlerFilter} may first drop a trailing slash, and the server picks a servlet by the normalised path.
 */
final class RequestPaths {

    private RequestPaths() {}

    /** Returns the paths, with the one that the request's own servlet goes by in front. */
    static List<PathContainer> of(HttpServletRequest request, String mvcServletPath) {
        PathContainer sent;
        try {
            sent = RequestPath.parse(request.getRequestURI(), request.getContextPath())
                    .pathWithinApplication();
        } catch (IllegalArgumentException tooMalformedForMvc) {
            return List.of(normalised(request));
        }
        if (isPlain(sent.value())) {
            return List.of(sent);
        }
        List<PathContainer> paths = new ArrayList<>(3);
        paths.add(sent);
        if (sent.elements().size() > 1 && sent.value().endsWith("/")) {
            paths.add(sent.subPath(0, sent.elements().size() - 1));
        }
        boolean forMvc = request.getHttpServletMapping().getMappingMatch() == MappingMatch.DEFAULT
                || request.getServletPath().equals(mvcServletPath);
        paths.add(forMvc ? paths.size() : 0, normalised(request));
        return paths;
    }

    private static boolean isPlain(String path) {
        return !path.isEmpty()
                && (path.length() == 1 || !path.endsWith("/"))
                && !path.contains("//")
                && !path.contains("/.")
                && path.indexOf('%') < 0
                && path.indexOf(';') < 0
                && path.indexOf('\\') < 0;
    }

    private static PathContainer normalised(HttpServletRequest request) {
        String decoded = request.getServletPath() + Objects.toString(request.getPathInfo(), "");
        String path = "/" + String.join("/", StringUtils.tokenizeToStringArray(decoded, "/", false, true));
        return PathContainer.parsePath(
                UriUtils.encodePath(path, StandardCharsets.UTF_8).replace(";", "%3B"));
    }
}
