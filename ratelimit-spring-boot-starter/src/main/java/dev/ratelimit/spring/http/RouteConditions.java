package dev.ratelimit.spring.http;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.springframework.http.HttpMethod;

/**
 * The methods and paths that a functional route's predicate asks for. Its other conditions only narrow those. Each web
 * stack has a visitor of predicates with these methods.
 */
public abstract class RouteConditions {

    final Set<String> methods = new HashSet<>();
    final List<String> paths = new ArrayList<>();
    private int negations;

    public void method(Set<HttpMethod> asked) {
        if (negations == 0) {
            asked.forEach(method -> methods.add(method.name()));
        }
    }

    public void path(String pattern) {
        if (negations == 0) {
            paths.add(pattern);
        }
    }

    public void startNegate() {
        negations++;
    }

    public void endNegate() {
        negations--;
    }

    // The empty methods satisfy RequestPredicates.Visitor in both stacks' subclasses.

    public void pathExtension(String extension) {}

    public void header(String name, String value) {}

    public void param(String name, String value) {}

    public void queryParam(String name, String value) {}

    public void version(String version) {}

    public void startAnd() {}

    public void and() {}

    public void endAnd() {}

    public void startOr() {}

    public void or() {}

    public void endOr() {}
}
