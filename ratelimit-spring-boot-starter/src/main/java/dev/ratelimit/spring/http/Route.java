package dev.ratelimit.spring.http;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;
import org.springframework.web.util.UriUtils;
import org.springframework.web.util.pattern.PathPattern;
import org.springframework.web.util.pattern.PathPatternParser;

/**
 * A Spring MVC pattern with an optional method, such as {@code POST /login}.
 *
 * @param text its one spelling, which is the value of the key part {@code route}
 */
record Route(@Nullable String method, PathPattern pattern, String text) {

    private static final Set<String> METHODS =
            Set.of("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY");

    static Route parse(String text, PathPatternParser parser) {
        String[] words = text.split("[\\s\\p{Z}]+", -1);
        String method = words.length == 2 ? words[0].toUpperCase(Locale.ROOT) : null;
        String path = words[words.length - 1];
        if (words.length > 2 || (method != null && !METHODS.contains(method)) || !path.matches("/[^\"'#;]*")) {
            throw new IllegalArgumentException("'" + text + "' is not a pattern. Start it with a slash, after an "
                    + "optional HTTP method, and put commas between several: /api/**, POST /login");
        }
        if (path.matches("[^{]*\\?[^{]*=.*") || path.contains("/:")) {
            throw new IllegalArgumentException("'" + text + "' would match nothing. Leave out any query, and write "
                    + "a variable in braces: /items/{id}");
        }
        try {
            // Patterns are compared with decoded paths, and an escape is the only way to type a space.
            PathPattern pattern = parser.parse(UriUtils.decode(path, StandardCharsets.UTF_8));
            return new Route(method, pattern, method == null ? path : method + " " + path);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("Correct the pattern '" + path + "': " + e.getMessage(), e);
        }
    }

    /** Returns this as written, without its trailing slash, and both after the servlet path, which mappings omit. */
    Stream<Route> spellings(String servletPath, PathPatternParser parser) {
        String written = pattern.getPatternString();
        return Stream.of(written, servletPath + written)
                .flatMap(path -> Stream.of(path, path.replaceFirst("(?<=.)/$", "")))
                .distinct()
                .map(path -> new Route(method, parser.parse(path), text));
    }

    boolean matches(String requestMethod, PathContainer path) {
        // HEAD runs GET handlers.
        boolean methodMatches = method == null
                || method.equalsIgnoreCase(requestMethod)
                || (method.equals("GET") && requestMethod.equalsIgnoreCase("HEAD"));
        return methodMatches && pattern.matches(path);
    }

    /** Returns the segments that every matching path starts with. */
    List<String> literalStart() {
        List<String> literals = new ArrayList<>();
        for (String segment : pattern.getPatternString().substring(1).split("/", -1)) {
            if (!segment.matches("[^*?{]+")) {
                break;
            }
            literals.add(segment);
        }
        return literals;
    }
}
