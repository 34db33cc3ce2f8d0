package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.actuate.LiveChanges;
import dev.ratelimit.spring.actuate.RateLimitsEndpoint;
import dev.ratelimit.spring.actuate.StrictWrites;
import dev.ratelimit.spring.policy.Policies;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Live changes, and the {@code ratelimits} endpoint where the application has the actuator. */
@Configuration(proxyBeanMethods = false)
final class EndpointConfiguration {

    /** An instance without the endpoint still has to follow the changes made on the others. */
    @Bean
    LiveChanges rateLimitLiveChanges(Policies policies) {
        return new LiveChanges(policies);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(ConditionalOnAvailableEndpoint.class)
    static class Actuator {

        @Bean
        @ConditionalOnAvailableEndpoint
        RateLimitsEndpoint rateLimitsEndpoint(Policies policies, LiveChanges changes) {
            return new RateLimitsEndpoint(policies, changes);
        }

        @Bean
        StrictWrites rateLimitStrictWrites() {
            return new StrictWrites();
        }
    }
}
