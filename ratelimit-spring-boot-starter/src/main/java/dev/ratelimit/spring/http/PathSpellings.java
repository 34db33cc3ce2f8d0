package dev.ratelimit.spring.http;

import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.springframework.http.server.PathContainer;
import org.springframework.util.StringUtils;
import org.springframework.web.util.UriUtils;

/**
 * The paths by which a request could reach a handler. Spring takes the path as it was sent, {@code UrlHandlerFilter}
 * may first drop a trailing slash, and a servlet container, here or behind a gateway, goes by the normalised path.
 */
public final class PathSpellings {

    private PathSpellings() {}

    /** Returns whether a path has no other spelling. */
    public static boolean isPlain(String path) {
        return !path.isEmpty()
                && (path.length() == 1 || !path.endsWith("/"))
                && !path.contains("//")
                && !path.contains("/.")
                && path.indexOf('%') < 0
                && path.indexOf(';') < 0
                && path.indexOf('\\') < 0;
    }

    /** Returns a path as it was sent and without its trailing slash, in a list that can be added to. */
    public static List<PathContainer> asSent(PathContainer sent) {
        List<PathContainer> paths = new ArrayList<>(3);
        paths.add(sent);
        if (sent.elements().size() > 1 && sent.value().endsWith("/")) {
            paths.add(sent.subPath(0, sent.elements().size() - 1));
        }
        return paths;
    }

    /** Returns a decoded path without its empty segments. */
    public static PathContainer normalised(String decoded) {
        String path = "/" + String.join("/", StringUtils.tokenizeToStringArray(decoded, "/", false, true));
        return PathContainer.parsePath(
                UriUtils.encodePath(path, StandardCharsets.UTF_8).replace(";", "%3B"));
    }

    /** Returns all spellings, where no server has normalised the path. */
    public static List<PathContainer> of(PathContainer sent) {
        if (isPlain(sent.value())) {
            return List.of(sent);
        }
        Deque<String> segments = new ArrayDeque<>();
        for (PathContainer.Element element : sent.elements()) {
            String name = element instanceof PathContainer.PathSegment segment ? segment.valueToMatch() : "";
            if (name.equals("..")) {
                segments.pollLast();
            } else if (!name.isEmpty() && !name.equals(".")) {
                segments.add(name);
            }
        }
        List<PathContainer> paths = asSent(sent);
        paths.add(normalised(String.join("/", segments)));
        return paths;
    }
}
