package dev.ratelimit.spring.http;

import java.util.List;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Reads the URLs in the description of one of Spring Security's matchers, which tells its pattern in no other way. */
public final class DescribedUrls {

    private static final Pattern PATH = Pattern.compile("(?<=[\\s\\['=])/[^\\s'\\],]*");
    private static final Pattern METHOD = Pattern.compile("(?<![\\w/])(GET|POST|PUT|PATCH|DELETE)\\b");

    private DescribedUrls() {}

    public static List<Destination> of(Object matcher) {
        String description = matcher.toString();
        Set<String> paths = description.contains("Regex") ? Set.of() : found(PATH, description);
        Set<String> methods = paths.size() == 1 ? found(METHOD, description) : Set.of();
        return paths.stream().map(path -> new Destination(methods, path)).toList();
    }

    private static Set<String> found(Pattern pattern, String text) {
        return pattern.matcher(text).results().map(MatchResult::group).collect(Collectors.toSet());
    }
}
