package dev.ratelimit.spring.test;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.engine.Policies;
import java.time.Instant;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;

/** The beans that {@link AutoConfigureRateLimits} adds to a test's context. */
@AutoConfiguration
final class RateLimitTestAutoConfiguration {

    @Bean
    @ConditionalOnMissingBean(TimeSource.class)
    ManualTimeSource rateLimitTestTime() {
        return new ManualTimeSource(Instant.parse("2025-01-01T00:00:00Z"));
    }

    @Bean
    static StoresInMemory rateLimitStoresInMemory() {
        return new StoresInMemory();
    }

    @Bean
    @Lazy(false)
    FreshStart rateLimitFreshStart(ObjectProvider<Policies> policies, TimeSource time) {
        return new FreshStart(policies.getIfAvailable(), time);
    }
}
