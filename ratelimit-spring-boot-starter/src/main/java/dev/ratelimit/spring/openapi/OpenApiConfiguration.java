package dev.ratelimit.spring.openapi;

import dev.ratelimit.spring.aop.LimitedMethods;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.PathPolicies;
import dev.ratelimit.spring.http.WebSettings;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.util.pattern.PathPatternParser;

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
                WebSettings servlet,
                ObjectProvider<LimitedMethods> methods,
                ObjectProvider<PathPatternParser> parser) {
            SingletonSupplier<PathPolicies> paths = SingletonSupplier.of(() ->
                    new PathPolicies(policies.all(), parser.getIfUnique(PathPatternParser::new), servlet.mappings()));
            return new LimitedOperations(settings, policies, methods::getObject, paths::obtain);
        }
    }
}
