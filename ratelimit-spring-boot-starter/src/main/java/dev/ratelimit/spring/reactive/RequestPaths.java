package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.http.PathPolicies;
import dev.ratelimit.spring.http.PathPolicies.Match;
import dev.ratelimit.spring.http.PathSpellings;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.context.ApplicationContext;
import org.springframework.http.server.PathContainer;
import org.springframework.http.server.RequestPath;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.util.StringUtils;

/**
 * Matches a request by each path that may route it. Handlers go by the path within the application. A gateway goes by
 * the whole path, and a client can move the start of that into the context path with {@code X-Forwarded-Prefix}.
 */
final class RequestPaths {

    private final String basePath;
    private final boolean isGateway;

    RequestPaths(ApplicationContext context) {
        this.basePath = basePath(context);
        this.isGateway = context.containsBean("routePredicateHandlerMapping");
    }

    /** Returns the configured base path, with a slash in front and none behind, or nothing. */
    static String basePath(ApplicationContext context) {
        String base = StringUtils.trimTrailingCharacter(
                context.getEnvironment()
                        .getProperty("spring.webflux.base-path", "")
                        .strip(),
                '/');
        return base.isEmpty() || base.startsWith("/") ? base : "/" + base;
    }

    static List<Match> matchWithin(PathPolicies policies, ServerHttpRequest request) {
        return match(policies, request, PathSpellings.of(request.getPath().pathWithinApplication()));
    }

    List<Match> match(PathPolicies policies, ServerHttpRequest request) {
        RequestPath path = request.getPath();
        String contextPath = path.contextPath().value();
        if (contextPath.isEmpty() || contextPath.equals(basePath)) {
            return matchWithin(policies, request);
        }
        PathContainer inner = path.pathWithinApplication();
        List<PathContainer> within = PathSpellings.of(inner);
        List<PathContainer> whole = PathSpellings.of(PathContainer.parsePath(
                path.value().substring(path.value().startsWith(basePath + "/") ? basePath.length() : 0)));
        if (isGateway) {
            return match(policies, request, join(whole, within));
        }
        // A proxy's prefix must not bring back a path that the policy excludes, or a health probe.
        String method = request.getMethod().name();
        return match(policies, request, join(within, whole)).stream()
                .filter(match -> within.contains(match.path()) || !match.fits(method, inner))
                .toList();
    }

    private static List<Match> match(PathPolicies policies, ServerHttpRequest request, List<PathContainer> paths) {
        return policies.match(request.getMethod().name(), paths, request.getHeaders()::getFirst);
    }

    private static List<PathContainer> join(List<PathContainer> first, List<PathContainer> second) {
        return Stream.concat(first.stream(), second.stream()).toList();
    }
}
