package dev.ratelimit.spring.actuate;

import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;

/** What the endpoint needs in a WebFlux application. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
@ConditionalOnClass(name = "org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints")
public final class ReactiveEndpointConfiguration {

    @Bean
    ReactiveWrites rateLimitReactiveWrites(ObjectProvider<PathMappedEndpoints> endpoints) {
        return new ReactiveWrites(endpoints);
    }

    @Bean
    @Lazy(false)
    SmartInitializingSingleton rateLimitReactiveWritesCheck(ReactiveWrites writes) {
        return writes::fetchPatterns;
    }
}
