package dev.ratelimit.spring.store.redis;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.autoconfigure.RateLimitAutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.ssl.SslAutoConfiguration;
import org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;

/** An application with Boot's Redis settings and one policy, {@code api}, that denies in an outage. */
final class Wiring {

    static final ApplicationContextRunner APPLICATION = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(
                    SslAutoConfiguration.class, DataRedisAutoConfiguration.class, RateLimitAutoConfiguration.class))
            .withPropertyValues(
                    "ratelimit.store=redis",
                    "ratelimit.on-store-failure=deny",
                    "ratelimit.redis.timeout=30s",
                    "ratelimit.policies.api.limit=10/day");

    private Wiring() {}

    /** Takes a permit of {@code api}, and returns how many are left, or -1 if it was refused. */
    static long spend(ApplicationContext context, String key) {
        var decision = context.getBean(RateLimiters.class).policy("api").decide(key, 1);
        return decision.allowed() ? decision.remaining() : -1;
    }
}
