package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.actuate.ActuatorConfiguration;
import dev.ratelimit.spring.actuate.ReactiveEndpointConfiguration;
import dev.ratelimit.spring.aop.AspectConfiguration;
import dev.ratelimit.spring.engine.ShutdownConfiguration;
import dev.ratelimit.spring.graphql.GraphQlConfiguration;
import dev.ratelimit.spring.messaging.StompConfiguration;
import dev.ratelimit.spring.openapi.OpenApiConfiguration;
import dev.ratelimit.spring.reactive.ReactiveConfiguration;
import dev.ratelimit.spring.servlet.JerseyConfiguration;
import dev.ratelimit.spring.servlet.PublisherConfiguration;
import dev.ratelimit.spring.servlet.ServletConfiguration;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.core.type.AnnotatedTypeMetadata;

/** Sets up rate limiting, unless {@code ratelimit.enabled} is false. */
@AutoConfiguration
public final class RateLimitAutoConfiguration {

    /** With limiting turned off, code that injects this keeps working. */
    @Bean
    @ConditionalOnMissingBean
    RateLimiters unlimitedRateLimiters() {
        return new Unlimited();
    }

    @Configuration(proxyBeanMethods = false)
    @Conditional(IsEnabled.class)
    @Import({
        PolicyConfiguration.class,
        StoreConfiguration.class,
        AspectConfiguration.class,
        ServletConfiguration.class,
        ReactiveConfiguration.class,
        ReactiveEndpointConfiguration.class,
        JerseyConfiguration.class,
        StompConfiguration.class,
        GraphQlConfiguration.class,
        OpenApiConfiguration.class,
        RefreshConfiguration.class,
        ShutdownConfiguration.class,
        PublisherConfiguration.class,
        ActuatorConfiguration.class
    })
    static class Enabled {}

    /** Reads a real boolean. A comparison with "true" would let "yes", or a typing error, turn every limit off. */
    static final class IsEnabled implements Condition {

        @Override
        public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
            return Binder.get(context.getEnvironment())
                    .bind("ratelimit.enabled", Boolean.class)
                    .orElseGet(() -> true);
        }
    }
}
