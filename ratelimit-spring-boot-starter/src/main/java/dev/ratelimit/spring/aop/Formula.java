package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.policy.FirstWarning;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.context.expression.BeanFactoryResolver;
import org.springframework.core.DefaultParameterNameDiscoverer;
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

/** SpEL over a method's arguments, parsed and checked once. Arguments come from clients, so evaluation never throws. */
final class Formula {

    private static final ClassValue<Boolean> HAS_TEXT = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return type.isArray() || ClassUtils.getMethod(type, "toString").getDeclaringClass() != Object.class;
        }
    };

    private final SpelExpression expression;
    private final Map<String, Integer> positions = new HashMap<>();
    private final StandardEvaluationContext shared = new StandardEvaluationContext();
    private final String description;
    private final FirstWarning failed = new FirstWarning();

    Formula(String text, Method method, BeanFactory beans) {
        description = "'" + text + "' in " + RuleReader.where(method.getDeclaringClass(), method);
        String[] names = new DefaultParameterNameDiscoverer().getParameterNames(method);
        for (int i = 0; i < method.getParameterCount(); i++) {
            positions.put("p" + i, i);
            positions.put("a" + i, i);
        }
        for (int i = 0; names != null && i < names.length; i++) {
            positions.put(names[i], i);
        }
        try {
            ClassLoader loader = method.getDeclaringClass().getClassLoader();
            expression = new SpelExpressionParser(new SpelParserConfiguration(SpelCompilerMode.MIXED, loader))
                    .parseRaw(text);
        } catch (ParseException e) {
            throw new IllegalArgumentException("Correct the SpEL: " + e.getSimpleMessage(), e);
        }
        String known = names == null
                ? "Compile with -parameters, or use #p0, #p1 and so on."
                : "Write # and one of " + Arrays.toString(names) + ".";
        check(expression.getAST(), false, known, beans);
        shared.setBeanResolver(new BeanFactoryResolver(beans));
    }

    /** Refuses names that could never be found. {@code hasSubject} is whether a bare property has an owner. */
    private void check(SpelNode node, boolean hasSubject, String known, BeanFactory beans) {
        String name = node.toStringAST();
        boolean unknown = node instanceof VariableReference
                ? !positions.containsKey(name.substring(1)) && !name.equals("#this")
                : !hasSubject && (node instanceof PropertyOrFieldReference || node instanceof MethodReference);
        if (unknown) {
            throw new IllegalArgumentException("'" + name + "' is not a parameter of the method. " + known);
        }
        if (node instanceof BeanReference
                && !beans.containsBean(name.substring(1).replace("'", ""))) {
            throw new IllegalArgumentException("There is no bean " + name + ". Correct its name.");
        }
        for (int i = 0; i < node.getChildCount(); i++) {
            boolean chained = node instanceof CompoundExpression && i > 0;
            boolean overElements = node instanceof Projection || node instanceof Selection;
            check(node.getChild(i), hasSubject || chained || overElements, known, beans);
        }
    }

    /** Returns the value as a key part, or null if there is none. */
    @Nullable
    String asKey(@Nullable Object[] arguments) {
        Object value = evaluate(arguments);
        if (value == null || value instanceof String) {
            return (String) value;
        }
        if (!HAS_TEXT.get(value.getClass())) {
            // Its text would differ on every call, and each call would get a budget of its own.
            failed.log("The key " + description + " has no toString, so the address is used", null);
            return null;
        }
        return ObjectUtils.nullSafeToString(value);
    }

    /** Returns the value as a cost, rounded up and at least 1, so that no argument makes a call free. */
    long asCost(@Nullable Object[] arguments, long otherwise) {
        Object value = evaluate(arguments);
        if (value instanceof Number number) {
            return Math.max(1, (long) Math.ceil(number.doubleValue()));
        }
        if (value != null) {
            failed.log("The cost " + description + " is not a number, so the policy's cost is used", null);
        }
        return otherwise;
    }

    private @Nullable Object evaluate(@Nullable Object[] arguments) {
        try {
            return ObjectUtils.unwrapOptional(expression.getValue(new Arguments(shared, positions, arguments)));
        } catch (RuntimeException e) {
            failed.log("The expression " + description + " failed, so the address or the policy's cost is used", e);
            return null;
        }
    }
}
