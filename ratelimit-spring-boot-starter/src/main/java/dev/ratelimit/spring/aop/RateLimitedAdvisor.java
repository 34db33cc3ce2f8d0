package dev.ratelimit.spring.aop;

import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.interceptor.ExposeInvocationInterceptor;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.StaticMethodMatcherPointcutAdvisor;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;

/** The aspect. It is made before ordinary beans are, so it fetches the limited methods only when a call needs one. */
final class RateLimitedAdvisor extends StaticMethodMatcherPointcutAdvisor {

    private static final long serialVersionUID = 1;

    /** After Spring Security's method interceptors, which end at 600, and outside transactions and caching. */
    private static final int ORDER = 1000;

    private final transient Map<Class<?>, List<Method>> limited = new ConcurrentHashMap<>();

    private final transient SingletonSupplier<LimitedMethods> methods;

    RateLimitedAdvisor(Supplier<LimitedMethods> methods) {
        this.methods = SingletonSupplier.of(methods);
        setAdvice(new Interceptor(this.methods));
        setOrder(ORDER);
        setClassFilter(type -> !limitedMethods(type).isEmpty());
    }

    @Override
    public boolean matches(Method method, Class<?> targetClass) {
        return limitedMethods(targetClass).contains(specific(method, targetClass));
    }

    /** Fetches the methods while it can: the first limited call may come during shutdown, when no bean is to be had. */
    void fetchMethods() {
        methods.obtain();
    }

    List<Method> limitedMethods(Class<?> type) {
        return limited.computeIfAbsent(ClassUtils.getUserClass(type), Annotations::limitedMethods);
    }

    /** Returns the classes seen so far, which include those that no bean definition declares. */
    List<Class<?>> seen() {
        return List.copyOf(limited.keySet());
    }

    @SuppressWarnings("ReferenceEquality")
    boolean isOutermostIn(Advised proxy) {
        Advisor[] chain = proxy.getAdvisors();
        int first = chain.length > 0 && chain[0] == ExposeInvocationInterceptor.ADVISOR ? 1 : 0;
        return first < chain.length && chain[first] == this;
    }

    static Method specific(Method method, Class<?> targetClass) {
        return AopUtils.getMostSpecificMethod(method, ClassUtils.getUserClass(targetClass));
    }

    private record Interceptor(SingletonSupplier<LimitedMethods> methods) implements MethodInterceptor {

        @Override
        public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
            Object target = invocation.getThis();
            Class<?> type = target == null ? invocation.getMethod().getDeclaringClass() : target.getClass();
            return methods.obtain().of(type, invocation.getMethod()).invoke(invocation);
        }
    }
}
