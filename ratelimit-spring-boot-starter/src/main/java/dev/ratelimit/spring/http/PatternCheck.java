package dev.ratelimit.spring.http;

import dev.ratelimit.spring.engine.Mode;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.support.InvalidSettingException;
import java.util.List;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.web.util.pattern.PathPatternParser;

/** Compares the policies' patterns with what the application answers, so that none misses its mark unnoticed. */
public final class PatternCheck {

    private static final Log log = LogFactory.getLog(PatternCheck.class);

    private final List<Destination> destinations;
    private final List<StaticFiles> files;
    private final PathPatternParser parser;
    private final String contextPath;
    private final String servletPath;

    /** Creates a check against all that an application answers. */
    public PatternCheck(
            List<Destination> destinations,
            List<StaticFiles> files,
            PathPatternParser parser,
            String contextPath,
            String servletPath) {
        this.destinations = destinations;
        this.files = files;
        this.parser = parser;
        this.contextPath = contextPath;
        this.servletPath = servletPath;
    }

    /** Warns of each doubtful pattern, and throws {@link InvalidSettingException} at one that can only be a slip. */
    public void check(Policy policy) {
        if (policy.spec().mode() != Mode.OFF) {
            String property = "ratelimit.policies." + policy.name();
            List<String> exclude = policy.spec().exclude();
            check(property + ".paths", policy.spec().paths(), exclude);
            check(property + ".exclude", exclude, List.of());
        }
    }

    private void check(String property, List<String> patterns, List<String> exclude) {
        List<PatternText> deliberate = Stream.concat(patterns.stream(), exclude.stream())
                .map(PatternText::parse)
                .toList();
        for (String text : patterns) {
            String doubt = InvalidSettingException.reading(
                    property, text, () -> doubtAbout(PatternText.parse(text), deliberate));
            if (!doubt.isEmpty()) {
                log.warn("The pattern '" + text + "' in " + property + " " + doubt);
            }
        }
    }

    private String doubtAbout(PatternText pattern, List<PatternText> deliberate) {
        String path = pattern.path();
        if (startsWithContextPath(path) && !repeatsContextPathOnPurpose(pattern)) {
            String rest = path.substring(contextPath.length());
            PatternText meant = new PatternText(pattern.method(), rest.isEmpty() ? "/" : rest);
            String advice = "starts with the context path, which patterns leave out. Write " + meant;
            if (!coversAnything(pattern) && coversAnything(meant)) {
                throw new IllegalArgumentException("This matches nothing, as it " + advice);
            }
            return advice;
        }
        String missed = looksLikeServletMapping(path) ? missedBelow(pattern, deliberate) : null;
        if (missed != null) {
            return "stands for one segment, and so leaves out " + missed + ". Write " + pattern
                    + "* for everything below, or {name} in place of * if one segment is meant.";
        }
        if (coversAnything(pattern)) {
            return "";
        }
        return "covers no handler, servlet or static resource. " + adviceFor(pattern);
    }

    private String adviceFor(PatternText pattern) {
        if (coversAnything(new PatternText(null, pattern.path()))) {
            return "That path is answered only for other methods than " + pattern.method() + ".";
        }
        PatternText below = new PatternText(pattern.method(), pattern.path().replaceFirst("(/|\\.?\\*)?$", "/**"));
        return isLiteral(below.path().replaceFirst("/\\*\\*$", "")) && coversAnything(below)
                ? "Write " + below + " for everything below it."
                : "Check its spelling and letter case, unless a filter answers it.";
    }

    private boolean startsWithContextPath(String path) {
        return !contextPath.isEmpty() && (path + "/").startsWith(contextPath + "/");
    }

    /** A catch-all handler does not show that the context path was repeated on purpose. */
    private boolean repeatsContextPathOnPurpose(PatternText pattern) {
        return coversFiles(pattern)
                || covered(pattern)
                        .map(Destination::path)
                        .anyMatch(path -> startsWithContextPath(path)
                                || (path.startsWith(servletPath)
                                        && startsWithContextPath(path.substring(servletPath.length()))));
    }

    private static boolean looksLikeServletMapping(String path) {
        return path.endsWith("/*") && isLiteral(path.substring(0, path.length() - 2));
    }

    private static boolean isLiteral(String path) {
        return Destination.segments(path).stream().allMatch(Route::isLiteral);
    }

    /** Returns something deeper than a pattern reaches, unless another of the policy's patterns attends to it. */
    private @Nullable String missedBelow(PatternText pattern, List<PatternText> deliberate) {
        PatternText deeper = new PatternText(pattern.method(), pattern.path() + "/*/**");
        List<PatternText> others =
                deliberate.stream().filter(other -> !other.equals(pattern)).toList();
        return covered(deeper)
                .filter(missed -> others.stream().flatMap(this::covered).noneMatch(missed::equals))
                .map(Destination::path)
                .sorted()
                .findFirst()
                .orElseGet(() -> coversFiles(deeper) ? "the static resources in deeper folders" : null);
    }

    private boolean coversAnything(PatternText pattern) {
        return covered(pattern).findAny().isPresent() || coversFiles(pattern);
    }

    private Stream<Destination> covered(PatternText pattern) {
        List<Route> spellings = Route.parse(pattern.toString(), parser)
                .spellings(servletPath, parser)
                .toList();
        return destinations.stream()
                .filter(destination -> spellings.stream().anyMatch(route -> destination.overlaps(route, parser)));
    }

    private boolean coversFiles(PatternText pattern) {
        String path = pattern.path();
        String withinServlet = path.startsWith(servletPath + "/") ? path.substring(servletPath.length()) : path;
        Route route = Route.parse(new PatternText(pattern.method(), withinServlet).toString(), parser);
        return files.stream().anyMatch(folder -> folder.overlaps(route));
    }
}
