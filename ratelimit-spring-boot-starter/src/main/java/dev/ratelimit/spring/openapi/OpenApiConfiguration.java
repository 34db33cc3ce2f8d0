package dev.ratelimit.spring.openapi;

import dev.ratelimit.spring.aop.LimitedMethods;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.servlet.ServletConfiguration;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The limits in the OpenAPI document, where the application has springdoc. */
@Configuration(proxyBeanMethods = false)
public final class OpenApiConfiguration {

    /**
     * What the application's properties and beans say.
     *
     * @param sendsProblem false if the application writes the body of a refusal itself
     */
    public record Settings(boolean enabled, boolean sendsProblem) {}

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    @ConditionalOnClass(name = "org.springdoc.core.customizers.GlobalOpenApiCustomizer")
    static class Springdoc {

        /** Fetches its parts late, as they need Spring MVC, which springdoc helps to configure. */
        @Bean
        LimitedOperations rateLimitOpenApiCustomizer(
                Settings settings,
                Policies policies,
                ServletConfiguration servlet,
                ObjectProvider<LimitedMethods> methods) {
            return new LimitedOperations(settings, policies, methods::getObject, servlet::paths);
        }
    }
}
