package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.autoconfigure.RateLimitAutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;

/** Applications that start in milliseconds, with one policy, {@code api}, that denies in an outage. */
public final class Applications {

    public static final ApplicationContextRunner PLAIN = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(RateLimitAutoConfiguration.class))
            .withPropertyValues("ratelimit.on-store-failure=deny", "ratelimit.policies.api.limit=10/day");

    private Applications() {}

    public static ApplicationContextRunner on(StoreFixture store) {
        return PLAIN.withPropertyValues(store.properties().toArray(String[]::new));
    }

    /** Takes a permit of {@code api}, and returns how many are left, or -1 if it was refused. */
    public static long spend(ApplicationContext context, String key) {
        var decision = context.getBean(RateLimiters.class).policy("api").decide(key, 1);
        return decision.allowed() ? decision.remaining() : -1;
    }
}
