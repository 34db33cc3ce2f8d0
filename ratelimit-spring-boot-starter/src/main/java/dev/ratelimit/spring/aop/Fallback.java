package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.RateLimitExceededException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Comparator;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** The method that answers a refused call. It is called on the bean itself, so it may be private. */
record Fallback(Method method) {

    static Fallback find(Class<?> type, Method limited, String name) {
        Method found = Arrays.stream(ReflectionUtils.getUniqueDeclaredMethods(type))
                .filter(candidate -> candidate.getName().equals(name) && standsInFor(candidate, limited))
                .max(Comparator.comparingInt(Method::getParameterCount))
                .orElseThrow(() -> new IllegalArgumentException("Add another method '" + name + "' to the bean, with "
                        + "the same parameters, optionally followed by a RateLimitExceededException."));
        if (limited.getReturnType() != void.class
                && !ClassUtils.isAssignable(limited.getReturnType(), found.getReturnType())) {
            throw new IllegalArgumentException(
                    "Make '" + name + "' return " + limited.getReturnType().getSimpleName() + ".");
        }
        return new Fallback(found);
    }

    private static boolean standsInFor(Method candidate, Method limited) {
        Class<?>[] parameters = candidate.getParameterTypes();
        int count = limited.getParameterCount();
        boolean takesException =
                parameters.length == count + 1 && parameters[count].isAssignableFrom(RateLimitExceededException.class);
        return !candidate.equals(limited)
                && (parameters.length == count || takesException)
                && Arrays.equals(Arrays.copyOf(parameters, count), limited.getParameterTypes());
    }

    @Nullable
    Object call(MethodInvocation invocation, RateLimitExceededException refusal) throws Throwable {
        @Nullable Object[] arguments = Arrays.copyOf(invocation.getArguments(), method.getParameterCount());
        if (arguments.length > invocation.getArguments().length) {
            arguments[arguments.length - 1] = refusal;
        }
        return AopUtils.invokeJoinpointUsingReflection(invocation.getThis(), method, arguments);
    }
}
