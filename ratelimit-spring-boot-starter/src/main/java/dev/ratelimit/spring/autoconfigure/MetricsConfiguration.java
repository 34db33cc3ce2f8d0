package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.actuate.RateLimitMeters;
import dev.ratelimit.spring.policy.Policies;
import io.micrometer.core.instrument.binder.MeterBinder;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The meters, where the application has Micrometer. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(MeterBinder.class)
final class MetricsConfiguration {

    @Bean
    RateLimitMeters rateLimitMeters(Policies policies) {
        return new RateLimitMeters(policies);
    }
}
