package dev.ratelimit.spring.aop;

import dev.ratelimit.Limit;
import dev.ratelimit.spring.support.LogOnce;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.context.expression.BeanFactoryResolver;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.core.NativeDetector;
import org.springframework.expression.ParseException;
import org.springframework.expression.spel.SpelCompilerMode;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.SpelParserConfiguration;
import org.springframework.expression.spel.ast.BeanReference;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.MethodReference;
import org.springframework.expression.spel.ast.Projection;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.Selection;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.util.ClassUtils;
import org.springframework.util.ObjectUtils;
import org.springframework.util.ReflectionUtils;

/** SpEL over a method's arguments, parsed and checked once. Arguments come from clients, so evaluation never throws. */
final class MethodExpression {

    private static final ClassValue<Boolean> HAS_TEXT = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return ClassUtils.getMethod(type, "toString").getDeclaringClass() != Object.class;
        }
    };

    private final SpelExpression expression;
    private final Map<String, Integer> positions = new HashMap<>();
    private final StandardEvaluationContext shared = new StandardEvaluationContext();
    private final Class<?>[] parameterTypes;
    private final String description;
    private final LogOnce failed = new LogOnce();

    /**
     * Parses an expression.
     *
     * @param result the type of {@code #result}, or null if it is evaluated before the call
     */
    MethodExpression(String text, Method method, @Nullable Class<?> result, BeanFactory beans) {
        description = "'" + text + "' in " + PolicyNames.where(method.getDeclaringClass(), method);
        parameterTypes = ObjectUtils.addObjectToArray(method.getParameterTypes(), result != null ? result : void.class);
        String[] names = new DefaultParameterNameDiscoverer().getParameterNames(method);
        for (int i = 0; i < method.getParameterCount(); i++) {
            positions.put("p" + i, i);
            positions.put("a" + i, i);
        }
        for (int i = 0; names != null && i < names.length; i++) {
            positions.put(names[i], i);
        }
        if (result != null && result != void.class) {
            // It follows the arguments.
            positions.put("result", method.getParameterCount());
        }
        try {
            ClassLoader loader = method.getDeclaringClass().getClassLoader();
            // A native image cannot define the class that an expression is compiled to.
            SpelCompilerMode mode = NativeDetector.inNativeImage() ? SpelCompilerMode.OFF : SpelCompilerMode.MIXED;
            expression = new SpelExpressionParser(new SpelParserConfiguration(mode, loader)).parseRaw(text);
        } catch (ParseException e) {
            throw new IllegalArgumentException("Correct the SpEL: " + e.getSimpleMessage(), e);
        }
        String known = names == null
                ? "Compile with -parameters, or use #p0, #p1 and so on."
                : "Write # and one of " + Arrays.toString(names) + ".";
        check(expression.getAST(), false, false, known, beans);
        shared.setBeanResolver(new BeanFactoryResolver(beans));
    }

    /**
     * Refuses names that could never be found.
     *
     * @param chained whether the node follows a dot
     * @param inElements whether it is within a selection or projection, where a bare name is an element's
     */
    private void check(SpelNode node, boolean chained, boolean inElements, String known, BeanFactory beans) {
        String name = node.toStringAST();
        boolean unknown = node instanceof VariableReference
                ? !positions.containsKey(name.substring(1)) && !name.equals("#this")
                : !chained
                        && !inElements
                        && (node instanceof PropertyOrFieldReference || node instanceof MethodReference);
        if (unknown) {
            throw new IllegalArgumentException("'" + name + "' is not a parameter of the method. " + known);
        }
        if (node instanceof BeanReference
                && !beans.containsBean(name.substring(1).replace("'", ""))) {
            throw new IllegalArgumentException("There is no bean " + name + ". Correct its name.");
        }
        boolean isChain = node instanceof CompoundExpression;
        if (isChain && node.getChild(1) instanceof PropertyOrFieldReference property) {
            requireProperty(finalTypeOf(node.getChild(0)), property.getName());
        }
        boolean overElements = inElements || node instanceof Projection || node instanceof Selection;
        for (int i = 0; i < node.getChildCount(); i++) {
            check(node.getChild(i), isChain && i > 0, overElements, known, beans);
        }
    }

    /** Returns a parameter's type, if no subclass could add to it. */
    private @Nullable Class<?> finalTypeOf(SpelNode node) {
        Integer position = node instanceof VariableReference
                ? positions.get(node.toStringAST().substring(1))
                : null;
        Class<?> type = position == null ? null : ClassUtils.resolvePrimitiveIfNecessary(parameterTypes[position]);
        // SpEL looks through an Optional, an array's length is no field, and a Class stands for its static members.
        boolean opaque = type == null || type.isArray() || type == Optional.class || type == Class.class;
        return type != null && !opaque && Modifier.isFinal(type.getModifiers()) ? type : null;
    }

    private static void requireProperty(@Nullable Class<?> type, String name) {
        if (type != null
                && ReflectionUtils.findField(type, name) == null
                && Arrays.stream(type.getMethods())
                        .noneMatch(method -> method.getName().matches("(?i)(get|is)?" + Pattern.quote(name)))) {
            throw new IllegalArgumentException(
                    type.getSimpleName() + " has no property '" + name + "'. Correct its name.");
        }
    }

    /** Returns this, unless its value is sure to be useless as a key. */
    MethodExpression checkedAsKey() {
        Class<?> type = finalTypeOf(expression.getAST());
        if (type != null && !HAS_TEXT.get(type)) {
            throw new IllegalArgumentException(type.getSimpleName()
                    + " has no toString, so it cannot tell callers apart. Use one of its properties.");
        }
        return this;
    }

    /** Returns the value as a key part, or null if there is none. */
    @Nullable
    String asKey(@Nullable Object[] arguments) {
        try {
            Object value = evaluate(arguments);
            return value == null ? null : text(value);
        } catch (RuntimeException e) {
            failed.log("The key " + description + " could not be read, so the address is used", e);
            return null;
        }
    }

    private static String text(@Nullable Object value) {
        if (value instanceof String text) {
            return text;
        }
        if (value instanceof Collection<?> || ObjectUtils.isArray(value)) {
            Object[] elements =
                    value instanceof Collection<?> collection ? collection.toArray() : ObjectUtils.toObjectArray(value);
            return Arrays.stream(elements).map(MethodExpression::text).toList().toString();
        }
        if (value != null && !HAS_TEXT.get(value.getClass())) {
            // Its text would differ on every call, and each call would get a budget of its own.
            throw new IllegalArgumentException(value.getClass().getName() + " has no toString");
        }
        return String.valueOf(value);
    }

    /** Returns the value as a cost, rounded up and at least 1, so that no argument makes a call free. */
    long asCost(@Nullable Object[] arguments, long otherwise) {
        try {
            Object value = evaluate(arguments);
            if (value == null) {
                return otherwise;
            }
            return Math.max(1, (long) Math.ceil(number(value)));
        } catch (RuntimeException e) {
            failed.log("The cost " + description + " gave no number, so the policy's cost is used", e);
            return otherwise;
        }
    }

    /** Returns the value as the true cost of a finished call, rounded up, unless there is none or it makes no sense. */
    OptionalLong asActualCost(@Nullable Object[] arguments, @Nullable Object result) {
        @Nullable Object[] variables = Arrays.copyOf(arguments, arguments.length + 1, Object[].class);
        variables[arguments.length] = result;
        try {
            Object value = evaluate(variables);
            double cost = value == null ? 0 : number(value);
            if (!(cost >= 0 && cost <= Limit.MAX_PERMITS)) {
                throw new IllegalArgumentException();
            }
            return value == null ? OptionalLong.empty() : OptionalLong.of((long) Math.ceil(cost));
        } catch (RuntimeException e) {
            failed.log("The actualCost " + description + " gave no number from 0 to 10^12, so the estimate stays", e);
            return OptionalLong.empty();
        }
    }

    private static double number(Object value) {
        return value instanceof Number number ? number.doubleValue() : Double.parseDouble(value.toString());
    }

    private @Nullable Object evaluate(@Nullable Object[] arguments) {
        // Spring's MethodBasedEvaluationContext looks the names up anew, which would double the cost of a limited call.
        var context = new StandardEvaluationContext() {
            @Override
            public @Nullable Object lookupVariable(String name) {
                Integer position = positions.get(name);
                return position == null ? null : arguments[position];
            }
        };
        shared.applyDelegatesTo(context);
        return ObjectUtils.unwrapOptional(expression.getValue(context));
    }
}
