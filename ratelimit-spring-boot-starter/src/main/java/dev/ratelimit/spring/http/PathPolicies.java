package dev.ratelimit.spring.http;

import static dev.ratelimit.spring.support.InvalidSettingException.reading;

import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.engine.Key;
import dev.ratelimit.spring.engine.KeyPart;
import dev.ratelimit.spring.engine.KeyPart.Kind;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.PolicySpec;
import dev.ratelimit.spring.support.LetterCase;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.server.PathContainer;
import org.springframework.http.server.PathContainer.Element;
import org.springframework.http.server.PathContainer.PathSegment;
import org.springframework.web.util.pattern.PathPattern;
import org.springframework.web.util.pattern.PathPatternParser;

/**
 * Finds the policies whose paths a request matches. Patterns sit in a tree by their literal start, so a request tries
 * only those that could match it, however many there are.
 */
public final class PathPolicies {

    private static final Comparator<Match> CHARGING_ORDER = Comparator.comparingInt(match -> match.entry.order);

    private final Node root = new Node();
    private final boolean caseSensitive;
    private final String servletPath;
    private final List<Route> probes;
    private int size;

    /**
     * One pattern of one policy.
     *
     * @param order its place in the charging order; of one policy's patterns, the most specific comes first
     * @param early whether the policy goes ahead of authentication
     * @param namesProbe whether the pattern is aimed at a health probe, which others leave alone
     */
    record Entry(int order, Policy policy, Route route, List<Route> exclude, boolean early, boolean namesProbe) {}

    /** A pattern and the path that it matched. */
    public record Match(Entry entry, PathContainer path) implements Key.Site {

        public Policy policy() {
            return entry.policy;
        }

        /** Returns whether the policy goes ahead of authentication. */
        public boolean isEarly() {
            return entry.early;
        }

        /** Returns whether its pattern also fits another path, whatever the policy excludes. */
        public boolean fits(String method, PathContainer other) {
            return entry.route.matches(method, other);
        }

        /** Returns what a caller asks of the policy here. */
        public Claim claim(Caller caller) {
            return policy().claim(
                            caller, policy().spec().key(), this, policy().spec().cost(), null);
        }

        @Override
        public @Nullable String read(KeyPart part) {
            if (part.kind() == Kind.ROUTE) {
                return entry.route.text();
            }
            PathPattern.PathMatchInfo match = entry.route.pattern().matchAndExtract(path);
            return match == null ? null : match.getUriVariables().get(part.name());
        }
    }

    private static final class Node {
        final Map<String, Node> children = new HashMap<>();
        final List<Entry> entries = new ArrayList<>();
    }

    /** Reads and checks the policies' patterns. */
    public PathPolicies(List<Policy> policies, PathPatternParser parser, Mappings mappings) {
        caseSensitive = parser.isCaseSensitive();
        servletPath = mappings.servletPath();
        probes = mappings.probes().stream()
                .map(path -> new Route("GET", parser.parse(servletPath + path), path))
                .toList();
        policies.stream()
                .sorted(Policy.chargingOrder(
                        policy -> policy, policy -> policy.spec().key()))
                .forEach(policy -> add(policy, parser));
    }

    private void add(Policy policy, PathPatternParser parser) {
        PolicySpec spec = policy.spec();
        String property = "ratelimit.policies." + policy.name();
        List<Route> exclude = routes(property + ".exclude", spec.exclude(), parser);
        for (Route route : routes(property + ".paths", spec.paths(), parser)) {
            Node node = root;
            for (String segment : route.literalStart()) {
                node = node.children.computeIfAbsent(fold(segment), unused -> new Node());
            }
            PathContainer start = PathContainer.parsePath(
                    "/" + String.join("/", route.literalStart()).replace("%", "%25"));
            node.entries.add(
                    new Entry(size++, policy, route, exclude, goesFirst(policy), anyMatch(probes, "GET", start)));
        }
    }

    private List<Route> routes(String property, List<String> texts, PathPatternParser parser) {
        return reading(
                property,
                texts,
                () -> texts.stream()
                        .map(text -> Route.parse(text, parser))
                        .flatMap(route -> route.spellings(servletPath, parser))
                        .sorted(Comparator.comparing(Route::pattern, PathPattern.SPECIFICITY_COMPARATOR))
                        .toList());
    }

    /**
     * Failed logins never get past authentication, so what is to count them goes first, as do address policies. The
     * rest wait for the principal, and so hold no shared permit through a password check.
     */
    private static boolean goesFirst(Policy policy) {
        PolicySpec spec = policy.spec();
        return spec.countsFailedLogins()
                || (!policy.needsPrincipal() && (spec.key().has(Kind.IP) || spec.countOnly() != null));
    }

    /** Returns whether no policy has paths. */
    public boolean isEmpty() {
        return size == 0;
    }

    /** Returns what precedes the paths of Spring MVC's handlers. */
    public String servletPath() {
        return servletPath;
    }

    /**
     * Returns one match for each policy that applies, in charging order.
     *
     * @param paths each path by which the request could reach a handler, the likeliest first
     * @param headers reads a header of the request
     */
    public List<Match> match(String method, List<PathContainer> paths, Function<String, @Nullable String> headers) {
        List<Match> matches = new ArrayList<>(2);
        for (PathContainer path : paths) {
            collect(method, path, headers, matches);
        }
        if (matches.size() > 1) {
            matches.sort(CHARGING_ORDER);
        }
        return matches;
    }

    private void collect(
            String method, PathContainer path, Function<String, @Nullable String> headers, List<Match> matches) {
        List<Element> elements = path.elements();
        Node node = root;
        // Elements alternate between a separator and a segment.
        for (int next = 1; node != null; next += 2) {
            for (Entry entry : node.entries) {
                if (entry.route.matches(method, path)
                        && !anyMatch(entry.exclude, method, path)
                        && (entry.namesProbe
                                || !anyMatch(probes, method, path)
                                || triesPassword(headers, entry.policy))) {
                    keepBest(new Match(entry, path), matches);
                }
            }
            node = next < elements.size() && elements.get(next) instanceof PathSegment segment
                    ? node.children.get(fold(segment.valueToMatch()))
                    : null;
        }
    }

    /** Credentials are checked on a probe's path as on any other, so it could be used to guess them. */
    private static boolean triesPassword(Function<String, @Nullable String> headers, Policy policy) {
        return policy.spec().countsFailedLogins() && headers.apply(HttpHeaders.AUTHORIZATION) != null;
    }

    /** Keeps each policy's most specific match. A later spelling of the path never wins, or a client could pick its key. */
    @SuppressWarnings("ReferenceEquality")
    private static void keepBest(Match match, List<Match> matches) {
        for (int i = 0; i < matches.size(); i++) {
            Match known = matches.get(i);
            if (known.entry.policy == match.entry.policy) {
                if (known.path == match.path && match.entry.order < known.entry.order) {
                    matches.set(i, match);
                }
                return;
            }
        }
        matches.add(match);
    }

    private static boolean anyMatch(List<Route> routes, String method, PathContainer path) {
        for (int i = 0; i < routes.size(); i++) {
            if (routes.get(i).matches(method, path)) {
                return true;
            }
        }
        return false;
    }

    private String fold(String segment) {
        return caseSensitive ? segment : LetterCase.fold(segment);
    }
}
