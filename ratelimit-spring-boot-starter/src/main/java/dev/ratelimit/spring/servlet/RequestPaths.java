package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.http.PathSpellings;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.MappingMatch;
import java.util.List;
import java.util.Objects;
import org.springframework.http.server.PathContainer;
import org.springframework.http.server.RequestPath;

/** The {@link PathSpellings} of a servlet request, after the context path. */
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
        if (PathSpellings.isPlain(sent.value())) {
            return List.of(sent);
        }
        List<PathContainer> paths = PathSpellings.asSent(sent);
        boolean forMvc = request.getHttpServletMapping().getMappingMatch() == MappingMatch.DEFAULT
                || request.getServletPath().equals(mvcServletPath);
        paths.add(forMvc ? paths.size() : 0, normalised(request));
        return paths;
    }

    private static PathContainer normalised(HttpServletRequest request) {
        return PathSpellings.normalised(request.getServletPath() + Objects.toString(request.getPathInfo(), ""));
    }
}
