package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.actuate.RateLimitsEndpoint;
import dev.ratelimit.spring.policy.Policies;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The {@code ratelimits} endpoint, where the application has the actuator. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(ConditionalOnAvailableEndpoint.class)
final class EndpointConfiguration {

    @Bean
    @ConditionalOnAvailableEndpoint
    RateLimitsEndpoint rateLimitsEndpoint(Policies policies) {
        return new RateLimitsEndpoint(policies);
    }
}
