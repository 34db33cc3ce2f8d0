package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.aop.Annotations.Use;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.support.Syntax;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.springframework.util.ClassUtils;

/** Names the policies and routes of annotations, the same on every start and every instance. */
final class PolicyNames {

    private static final int SUFFIX_LENGTH = 6;

    /** The signatures of all that would have each short name. */
    private final Map<String, Set<String>> wanted = new HashMap<>();

    private final Policies policies;

    PolicyNames(Policies policies) {
        this.policies = policies;
    }

    /** Learns of an annotation before any is named, so that all of those that collide get a suffix, in any order. */
    void expect(Use use, Method method) {
        want(shortRoute(use.type(), method), signature(use.type(), method));
        if (use.annotation().policy().isBlank()) {
            String own = use.annotation().name();
            want(Syntax.canonical(own.isBlank() ? plain(use) : own), signature(use));
        }
    }

    private void want(String name, String signature) {
        wanted.computeIfAbsent(name, unused -> new HashSet<>()).add(signature);
    }

    private boolean collides(String name) {
        return wanted.getOrDefault(name, Set.of()).size() > 1;
    }

    String of(Use use) {
        String plain = plain(use);
        return collides(Syntax.canonical(plain)) || policies.find(plain) != null
                ? plain + suffix(signature(use))
                : plain;
    }

    /** Returns the value of the key part {@code route}. */
    String route(Class<?> type, Method method) {
        String route = shortRoute(type, method);
        return collides(route) ? route + suffix(signature(type, method)) : route;
    }

    /** Returns how messages refer to a limited method. */
    static String where(Class<?> type, Method method) {
        return "@RateLimited on " + declared(type).getName() + call(method);
    }

    private static String suffix(String signature) {
        String digest = Fingerprint.of(signature);
        return "-" + digest.substring(digest.length() - SUFFIX_LENGTH);
    }

    private static String plain(Use use) {
        String name = shortName(use.type()) + (use.element() instanceof Method method ? "." + method.getName() : "");
        return name.replaceAll("[^A-Za-z0-9._]", "_").replaceFirst("^_", "x");
    }

    private static String shortRoute(Class<?> type, Method method) {
        return shortName(type) + call(method);
    }

    private static String shortName(Class<?> type) {
        String name = ClassUtils.getShortName(declared(type));
        return name.substring(name.lastIndexOf('.') + 1);
    }

    private static String call(Method method) {
        return Arrays.stream(method.getParameterTypes())
                .map(Class::getSimpleName)
                .collect(Collectors.joining(",", "." + method.getName() + "(", ")"));
    }

    private static String signature(Use use) {
        String place = use.element() instanceof Method method
                ? signature(use.type(), method)
                : declared(use.type()).getName() + " " + use.source();
        return place + "#" + use.index();
    }

    private static String signature(Class<?> type, Method method) {
        return declared(type).getName() + "." + method.getName() + Arrays.toString(method.getParameterTypes());
    }

    /** A generated class is numbered anew on each start, so its interface stands for it. */
    private static Class<?> declared(Class<?> type) {
        return Proxy.isProxyClass(type) || ClassUtils.isLambdaClass(type) ? type.getInterfaces()[0] : type;
    }
}
