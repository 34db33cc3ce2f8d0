package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.RateLimited;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.ParameterizedType;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.ExecutableMode;
import org.springframework.aot.hint.ReflectionHints;
import org.springframework.beans.factory.aot.BeanRegistrationAotContribution;
import org.springframework.beans.factory.aot.BeanRegistrationAotProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.RegisteredBean;
import org.springframework.core.ResolvableType;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Tells a native image of a bean's limited methods, their fallbacks, and what their expressions can reach. */
final class LimitedBeanHints implements BeanRegistrationAotProcessor {
    private static final Pattern WORD = Pattern.compile("(\\p{javaJavaIdentifierPart}+)");
    private static final Pattern BEAN = Pattern.compile("@'?((?<=')[^']+|\\p{javaJavaIdentifierPart}+)");
    private static final Pattern TYPE = Pattern.compile("\\bT\\(\\s*([\\p{javaJavaIdentifierPart}.]+)");

    @Override
    public @Nullable BeanRegistrationAotContribution processAheadOfTime(RegisteredBean bean) {
        Class<?> type = ClassUtils.getUserClass(bean.getBeanClass());
        List<Method> limited = Annotations.limitedMethods(type);
        if (limited.isEmpty()) {
            return null;
        }
        return (generation, code) -> {
            ReflectionHints hints = generation.getRuntimeHints().reflection();
            for (Method method : limited) {
                hints.registerMethod(method, ExecutableMode.INVOKE);
                for (Annotations.Use use : Annotations.of(type, method)) {
                    fallback(hints, type, use.annotation().fallback().strip());
                    expressions(hints, type, method, use.annotation(), bean.getBeanFactory());
                }
            }
        };
    }

    private static void fallback(ReflectionHints hints, Class<?> type, String name) {
        ReflectionUtils.doWithMethods(
                type,
                method -> hints.registerMethod(method, ExecutableMode.INVOKE),
                method -> method.getName().equals(name));
    }

    private static void expressions(
            ReflectionHints hints,
            Class<?> type,
            Method method,
            RateLimited annotation,
            ConfigurableListableBeanFactory beans) {
        String text = String.join(" ", annotation.key()) + " " + annotation.cost() + " " + annotation.actualCost();
        if (text.isBlank()) {
            return;
        }
        Set<String> words = found(WORD, text.toLowerCase(Locale.ROOT)).collect(Collectors.toSet());
        Reach reach = new Reach(hints, words, new HashSet<>());
        for (int i = 0; i < method.getParameterCount(); i++) {
            reach.from(ResolvableType.forMethodParameter(method, i, type));
        }
        reach.from(ResolvableType.forMethodReturnType(method, type));
        found(BEAN, text)
                .filter(beans::containsBean)
                .forEach(name -> reach.from(ResolvableType.forClass(beans.getType(name))));
        ClassLoader loader = beans.getBeanClassLoader();
        found(TYPE, text)
                .flatMap(name -> Stream.of(name, "java.lang." + name))
                .filter(name -> ClassUtils.isPresent(name, loader))
                .forEach(name -> reach.from(ResolvableType.forClass(ClassUtils.resolveClassName(name, loader))));
    }

    private static Stream<String> found(Pattern pattern, String text) {
        return pattern.matcher(text).results().map(match -> match.group(1));
    }

    /** Follows each public member that an expression has a word for. That is a little more than the expression uses. */
    private record Reach(ReflectionHints hints, Set<String> words, Set<Class<?>> seen) {
        void from(ResolvableType start) {
            Class<?> type = ClassUtils.resolvePrimitiveIfNecessary(start.toClass());
            if (type.isArray()) {
                from(start.getComponentType());
                return;
            }
            boolean isNew = seen.add(type);
            if (isNew) {
                members(type);
            }
            // Type arguments that are written out come to an end, but a variable's bound may name the variable again.
            if (isNew || start.getType() instanceof ParameterizedType) {
                Stream.of(start.getGenerics()).forEach(this::from);
            }
        }

        private void members(Class<?> type) {
            for (Method method : type.getMethods()) {
                // A key is a value's text.
                if (method.getName().equals("toString") || isNamed(method.getName())) {
                    hints.registerType(type).registerMethod(method, ExecutableMode.INVOKE);
                    from(ResolvableType.forMethodReturnType(method, type));
                }
            }
            for (Field field : type.getFields()) {
                if (isNamed(field.getName())) {
                    hints.registerField(field);
                    from(ResolvableType.forField(field, type));
                }
            }
        }

        private boolean isNamed(String member) {
            String name = member.toLowerCase(Locale.ROOT);
            return words.contains(name) || words.contains(name.replaceFirst("^(get|is)", ""));
        }
    }
}
