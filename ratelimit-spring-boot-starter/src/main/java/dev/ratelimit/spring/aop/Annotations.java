package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.RateLimited;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.annotation.MergedAnnotationPredicates;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.core.annotation.MergedAnnotations.SearchStrategy;
import org.springframework.stereotype.Controller;
import org.springframework.util.ReflectionUtils;

/** Finds the {@link RateLimited} annotations that apply to a class's methods. */
final class Annotations {

    /** By name, because an application need not have Spring's web classes. */
    private static final String REQUEST_MAPPING = "org.springframework.web.bind.annotation.RequestMapping";

    private Annotations() {}

    /**
     * One annotation, where it stands.
     *
     * @param type the bean's class
     * @param element that class, or one of its methods
     * @param index its place among repeated annotations
     */
    record Use(Class<?> type, AnnotatedElement element, int index, RateLimited annotation) {}

    /** Returns the methods of a class that are limited. */
    static List<Method> limitedMethods(Class<?> type) {
        // Spring's own classes are the bulk of an application's beans, and reading them all would slow its start.
        if (type.getName().startsWith("org.springframework.")
                || !AnnotationUtils.isCandidateClass(type, RateLimited.class)) {
            return List.of();
        }
        Method[] methods = type.isInterface()
                ? type.getMethods()
                : ReflectionUtils.getUniqueDeclaredMethods(type, ReflectionUtils.USER_DECLARED_METHODS);
        List<Use> shared = on(type, type);
        return Arrays.stream(methods)
                .filter(method -> !on(type, method).isEmpty() || (!shared.isEmpty() && isShared(type, method)))
                .toList();
    }

    /** Returns the annotations of a limited method: its own, or else its class's. */
    static List<Use> of(Class<?> type, Method method) {
        List<Use> own = on(type, method);
        return own.isEmpty() ? on(type, type) : own;
    }

    private static boolean isShared(Class<?> type, Method method) {
        if (isController(type)) {
            return isHandler(type, method);
        }
        return Modifier.isPublic(method.getModifiers())
                && !Modifier.isStatic(method.getModifiers())
                && !ReflectionUtils.isObjectMethod(method);
    }

    /** Returns the annotations nearest in the hierarchy, so that a subclass's replace those it would inherit. */
    private static List<Use> on(Class<?> type, AnnotatedElement element) {
        List<RateLimited> found = merged(element).stream(RateLimited.class)
                .filter(MergedAnnotationPredicates.firstRunOf(MergedAnnotation::getAggregateIndex))
                .map(MergedAnnotation::synthesize)
                .toList();
        return IntStream.range(0, found.size())
                .mapToObj(index -> new Use(type, element, index, found.get(index)))
                .toList();
    }

    static boolean isController(Class<?> type) {
        return merged(type).isPresent(Controller.class);
    }

    static boolean isHandler(Class<?> type, Method method) {
        return isController(type) && merged(method).isPresent(REQUEST_MAPPING);
    }

    /** Returns each full path that a handler is mapped to. For any other method, that is one empty path. */
    static List<String> paths(Class<?> type, Method method) {
        return mapped(type)
                .flatMap(prefix -> mapped(method).map(path -> prefix + path))
                .toList();
    }

    private static Stream<String> mapped(AnnotatedElement element) {
        String[] paths = merged(element)
                .get(REQUEST_MAPPING)
                .getValue("path", String[].class)
                .orElse(new String[0]);
        return paths.length == 0 ? Stream.of("") : Arrays.stream(paths);
    }

    private static MergedAnnotations merged(AnnotatedElement element) {
        return MergedAnnotations.from(element, SearchStrategy.TYPE_HIERARCHY);
    }
}
