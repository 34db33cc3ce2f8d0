package dev.ratelimit.spring.http;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Set;

/**
 * Lists what functional routes answer. One that names no path may answer anything below those that it is nested in.
 *
 * @param <P> the web stack's type of predicate
 */
public abstract class RouteCollector<P> {

    private final Deque<List<String>> prefixes = new ArrayDeque<>();
    private final List<Destination> destinations;

    protected RouteCollector(String prefix, List<Destination> destinations) {
        this.destinations = destinations;
        prefixes.push(List.of(prefix));
    }

    protected abstract RouteConditions conditionsOf(P predicate);

    protected void enter(P predicate) {
        List<String> paths = conditionsOf(predicate).paths;
        prefixes.push(paths.isEmpty() ? prefixes.element() : nested(paths));
    }

    protected void leave() {
        prefixes.pop();
    }

    protected void addRoute(P predicate) {
        // GraphQL's predicates hide their path, and Boot maps the same one again in the open.
        if (!predicate.getClass().getName().startsWith("org.springframework.graphql.")) {
            RouteConditions conditions = conditionsOf(predicate);
            add(conditions.methods, conditions.paths.isEmpty() ? List.of("/**") : conditions.paths);
        }
    }

    protected void addAnything() {
        add(Set.of(), List.of("/**"));
    }

    private void add(Set<String> methods, List<String> paths) {
        nested(paths).forEach(path -> destinations.add(new Destination(methods, path)));
    }

    private List<String> nested(List<String> paths) {
        return prefixes.element().stream()
                .flatMap(prefix -> paths.stream().map(path -> prefix + path))
                .toList();
    }
}
