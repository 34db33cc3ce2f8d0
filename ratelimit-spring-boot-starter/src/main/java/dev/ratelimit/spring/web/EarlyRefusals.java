package dev.ratelimit.spring.web;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.lang.reflect.Method;
import java.util.function.BiConsumer;
import org.springframework.core.Ordered;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/**
 * Lets a handler's annotations turn a flood away before Spring MVC reads each body. A refusal from within the call also
 * costs a stack trace, as reflection wraps it.
 */
public final class EarlyRefusals implements WebMvcConfigurer {

    private final BiConsumer<Object, Method> guards;

    /** Creates the registration. Given a controller and its handler, {@code guards} may throw the refusal. */
    public EarlyRefusals(BiConsumer<Object, Method> guards) {
        this.guards = guards;
    }

    /** Goes after the application's interceptors, which may sign a user in or turn the request away for free. */
    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        registry.addInterceptor(new Interceptor()).order(Ordered.LOWEST_PRECEDENCE);
    }

    /** Not a bean, as applications inject their own interceptors by type. */
    private final class Interceptor implements HandlerInterceptor {
        @Override
        public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
            // An asynchronous result passes here again, on its way out.
            if (handler instanceof HandlerMethod method && request.getDispatcherType() == DispatcherType.REQUEST) {
                guards.accept(method.getBean(), method.getMethod());
            }
            return true;
        }
    }
}
