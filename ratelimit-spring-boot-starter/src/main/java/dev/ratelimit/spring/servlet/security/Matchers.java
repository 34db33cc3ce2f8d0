package dev.ratelimit.spring.servlet.security;

import dev.ratelimit.spring.support.PrivateMembers;
import jakarta.servlet.Filter;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.security.web.util.matcher.RequestMatcher;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Finds the matchers that a filter keeps in its fields. */
final class Matchers {

    /** An application's resolver wraps Spring Security's, which may have a delegate of its own. */
    private static final int RESOLVER_DEPTH = 4;

    private Matchers() {}

    static List<RequestMatcher> of(Filter filter) {
        return in(filter, 0);
    }

    /** Returns those of its request resolvers too. */
    static List<RequestMatcher> withResolversOf(Filter filter) {
        return in(filter, RESOLVER_DEPTH);
    }

    private static List<RequestMatcher> in(Object owner, int depth) {
        List<RequestMatcher> matchers = new ArrayList<>();
        ReflectionUtils.doWithFields(
                owner.getClass(),
                field -> {
                    Object value = PrivateMembers.read(owner, field.getDeclaringClass(), field.getName());
                    if (value instanceof RequestMatcher matcher) {
                        matchers.add(matcher);
                    } else if (value != null && depth > 0) {
                        matchers.addAll(in(value, depth - 1));
                    }
                },
                // A static matcher is a default, which may have been replaced.
                field -> !Modifier.isStatic(field.getModifiers())
                        && (RequestMatcher.class.isAssignableFrom(field.getType()) || isResolver(field.getType())));
        return matchers;
    }

    private static boolean isResolver(Class<?> type) {
        return Stream.concat(Stream.of(type), ClassUtils.getAllInterfacesForClassAsSet(type).stream())
                .anyMatch(each -> each.getName().endsWith("RequestResolver"));
    }
}
