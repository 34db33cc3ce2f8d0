package dev.ratelimit.spring.store.redis;

import dev.ratelimit.spring.store.shared.Applications;
import dev.ratelimit.spring.store.shared.SharedStore;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.ssl.SslAutoConfiguration;
import org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;

/** An application with Boot's Redis settings and one policy, {@code api}, that denies in an outage. */
final class Wiring {

    static final ApplicationContextRunner APPLICATION = Applications.PLAIN
            .withConfiguration(AutoConfigurations.of(SslAutoConfiguration.class, DataRedisAutoConfiguration.class))
            .withPropertyValues("ratelimit.store=redis", "ratelimit.redis.timeout=30s");

    private Wiring() {}

    static SharedStore store(ApplicationContext context) {
        return context.getBean(RedisStoreConfiguration.STORE, SharedStore.class);
    }
}
