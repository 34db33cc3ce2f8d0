package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.CurrentCaller;
import dev.ratelimit.spring.engine.DetachedCaller;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.MethodParameter;
import org.springframework.core.ResolvableType;
import org.springframework.http.ResponseEntity;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.request.NativeWebRequest;
import org.springframework.web.method.support.HandlerMethodReturnValueHandler;
import org.springframework.web.method.support.HandlerMethodReturnValueHandlerComposite;
import org.springframework.web.method.support.ModelAndViewContainer;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/**
 * Puts a request's caller into the context of the publisher that its handler returns, and so into that of a Kotlin
 * handler's coroutine. Limited methods that it reaches on other threads find their keys there.
 */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnClass(name = {"reactor.core.publisher.Flux", "org.springframework.web.servlet.DispatcherServlet"})
public final class PublisherConfiguration {

    /** Handlers that a {@code WebMvcConfigurer} adds come after Spring's own, and would never see a publisher. */
    @Bean
    static BeanPostProcessor rateLimitPublishers(ObjectProvider<Exchanges> exchanges) {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessAfterInitialization(Object bean, String name) {
                if (bean instanceof RequestMappingHandlerAdapter adapter && adapter.getReturnValueHandlers() != null) {
                    List<HandlerMethodReturnValueHandler> handlers = new ArrayList<>(adapter.getReturnValueHandlers());
                    var others = new HandlerMethodReturnValueHandlerComposite().addHandlers(handlers);
                    handlers.add(0, new CallerInContext(others, SingletonSupplier.of(exchanges::getObject)::obtain));
                    adapter.setReturnValueHandlers(handlers);
                }
                return bean;
            }
        };
    }

    private record CallerInContext(HandlerMethodReturnValueHandler others, Supplier<Exchanges> exchanges)
            implements HandlerMethodReturnValueHandler {
        @Override
        public boolean supportsReturnType(MethodParameter type) {
            Class<?> returned = type.getParameterType();
            Class<?> body = returned == ResponseEntity.class
                    ? ResolvableType.forMethodParameter(type).getGeneric().toClass()
                    : returned;
            return (Mono.class.isAssignableFrom(body) || Flux.class.isAssignableFrom(body))
                    && exchanges.get().policies.needsDetachedCallers();
        }

        @Override
        public void handleReturnValue(
                @Nullable Object value, MethodParameter type, ModelAndViewContainer container, NativeWebRequest request)
                throws Exception {
            Caller caller = new DetachedCaller(exchanges.get().current(), exchanges.get().policies);
            others.handleReturnValue(
                    carrying(value, Context.of(CurrentCaller.ATTRIBUTE, caller)), type, container, request);
        }

        private static @Nullable Object carrying(@Nullable Object value, Context caller) {
            if (value instanceof ResponseEntity<?> entity) {
                return ResponseEntity.status(entity.getStatusCode())
                        .headers(entity.getHeaders())
                        .body(carrying(entity.getBody(), caller));
            }
            return value instanceof Mono<?> mono
                    ? mono.contextWrite(caller)
                    : value instanceof Flux<?> flux ? flux.contextWrite(caller) : value;
        }
    }
}
