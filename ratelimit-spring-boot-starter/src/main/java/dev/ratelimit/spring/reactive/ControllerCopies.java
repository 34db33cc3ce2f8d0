package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.engine.CurrentCaller;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import org.jspecify.annotations.Nullable;
import org.springframework.cglib.proxy.Callback;
import org.springframework.cglib.proxy.Factory;
import org.springframework.cglib.proxy.MethodInterceptor;
import org.springframework.objenesis.SpringObjenesis;

/**
 * Copies a controller's proxy, with one more step outside all its advice. A copy has the proxy's own class, so none is
 * generated on an event loop.
 */
final class ControllerCopies {

    private static final SpringObjenesis INSTANCES = new SpringObjenesis();

    interface Step {
        @Nullable
        Object around(Method method, @Nullable Object[] arguments, CurrentCaller.Work call) throws Throwable;
    }

    private ControllerCopies() {}

    static Object of(Object proxy, Step step) {
        Class<?> type = proxy.getClass();
        if (!(proxy instanceof Factory subclass)) {
            InvocationHandler advice = Proxy.getInvocationHandler(proxy);
            return Proxy.newProxyInstance(
                    type.getClassLoader(),
                    type.getInterfaces(),
                    (copy, method, arguments) -> step.around(
                            method,
                            arguments != null ? arguments : new Object[0],
                            () -> advice.invoke(proxy, method, arguments)));
        }
        Callback[] callbacks = subclass.getCallbacks();
        for (int i = 0; i < callbacks.length; i++) {
            if (callbacks[i] instanceof MethodInterceptor advice) {
                callbacks[i] = (MethodInterceptor) (copy, method, arguments, original) ->
                        step.around(method, arguments, () -> advice.intercept(proxy, method, arguments, original));
            }
        }
        Factory copy = (Factory) INSTANCES.newInstance(type);
        copy.setCallbacks(callbacks);
        return copy;
    }
}
