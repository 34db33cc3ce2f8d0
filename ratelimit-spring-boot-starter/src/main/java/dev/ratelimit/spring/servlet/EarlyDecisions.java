package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.aop.LimitedMethod;
import dev.ratelimit.spring.aop.LimitedMethods;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.AsyncHandlerInterceptor;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/**
 * Decides a handler's annotations before Spring MVC reads its arguments, so that a flood is turned away without parsing
 * each body. If the handler is then never called, its permits are refunded.
 */
final class EarlyDecisions implements WebMvcConfigurer {

    private final Supplier<Exchanges> exchanges;
    private final Supplier<LimitedMethods> methods;

    EarlyDecisions(Supplier<Exchanges> exchanges, Supplier<LimitedMethods> methods) {
        this.exchanges = exchanges;
        this.methods = methods;
    }

    /** Goes after the application's interceptors, which may sign a user in or turn the request away for free. */
    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        registry.addInterceptor(new Interceptor()).order(Ordered.LOWEST_PRECEDENCE);
    }

    /** Not a bean, as applications inject their own interceptors by type. */
    private final class Interceptor implements AsyncHandlerInterceptor {

        @Override
        public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
            // An asynchronous result passes here again, on its way out.
            if (handler instanceof HandlerMethod mapped && request.getDispatcherType() == DispatcherType.REQUEST) {
                LimitedMethod method = methods.get().decidableEarly(mapped.getBean(), mapped.getMethod());
                if (method != null) {
                    Exchange exchange = exchanges.get().of(request, response);
                    method.prepay(exchange, exchange.admission());
                }
            }
            return true;
        }

        @Override
        public void afterCompletion(
                HttpServletRequest request, HttpServletResponse response, Object handler, @Nullable Exception failure) {
            Exchange exchange = Exchanges.existing(request);
            if (exchange != null) {
                exchange.admission().refundPrepaid();
            }
            // A handler can be reached without the filter: by an error, or in a test.
            ResponseEnd.afterDispatch(request);
        }

        @Override
        public void afterConcurrentHandlingStarted(
                HttpServletRequest request, HttpServletResponse response, Object handler) {
            ResponseEnd.afterDispatch(request);
        }
    }
}
