package dev.ratelimit.spring.autoconfigure;

import static dev.ratelimit.spring.policy.InvalidSettingException.reading;

import dev.ratelimit.spring.policy.InvalidSettingException;
import dev.ratelimit.spring.policy.Syntax;
import dev.ratelimit.spring.redis.RedisHealth;
import dev.ratelimit.spring.redis.RedisMeters;
import dev.ratelimit.spring.redis.RedisStatus;
import dev.ratelimit.spring.redis.RedisStore;
import dev.ratelimit.spring.store.MemoryStore;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.boot.autoconfigure.AutoConfigurationPackages;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.ImportRuntimeHints;
import org.springframework.context.annotation.Lazy;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.util.StringUtils;

/** The Redis store, where the application has Lettuce. Nothing connects until a policy asks for the store. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(
        name = {"io.lettuce.core.RedisClient", "org.springframework.data.redis.connection.RedisConnectionFactory"})
@ImportRuntimeHints(RedisConfiguration.Hints.class)
final class RedisConfiguration {

    @Bean
    RedisStatus rateLimitRedisStatus() {
        return new RedisStatus();
    }

    @Bean(PolicyConfiguration.REDIS_STORE)
    @Lazy
    RedisStore rateLimitRedisStore(
            RateLimitProperties properties, MemoryStore memory, RedisStatus status, ApplicationContext context) {
        Duration timeout = timeout(properties.redis().timeout());
        if (!(context.getBeanProvider(RedisConnectionFactory.class).getIfUnique()
                instanceof LettuceConnectionFactory factory)) {
            throw new InvalidSettingException(
                    "ratelimit.store",
                    "redis",
                    "The Redis store takes its settings from the application's LettuceConnectionFactory. Add "
                            + "org.springframework.boot:spring-boot-starter-data-redis, leave spring.data.redis."
                            + "client-type at lettuce, and if there are several factories mark one @Primary.");
        }
        return new RedisStore(factory, prefix(properties.redis().prefix(), context), timeout, memory, status);
    }

    private static Duration timeout(String text) {
        long nanos = reading("ratelimit.redis.timeout", text, () -> Syntax.nanos(text));
        if (nanos == 0) {
            throw new InvalidSettingException("ratelimit.redis.timeout", text, "Use at least 1ms, such as 250ms.");
        }
        return Duration.ofNanos(nanos);
    }

    /** An application without a name goes by its package, so that two of them on one Redis still keep apart. */
    private static String prefix(@Nullable String configured, ApplicationContext context) {
        if (configured != null && !configured.isBlank()) {
            return StringUtils.trimTrailingCharacter(configured.strip(), ':');
        }
        String name = context.getEnvironment().getProperty("spring.application.name", "");
        if (name.isBlank() && AutoConfigurationPackages.has(context)) {
            name = AutoConfigurationPackages.get(context).stream().findFirst().orElse("");
        }
        return "ratelimit:" + (name.isBlank() ? "application" : name.strip());
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "io.micrometer.core.instrument.binder.MeterBinder")
    static class Meters {

        @Bean
        RedisMeters rateLimitRedisMeters(RedisStatus status) {
            return new RedisMeters(status);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.boot.health.contributor.HealthIndicator")
    static class Health {

        @Bean
        RedisHealth rateLimitStoreHealthIndicator(RedisStatus status) {
            return new RedisHealth(status);
        }
    }

    static final class Hints implements RuntimeHintsRegistrar {

        @Override
        public void registerHints(RuntimeHints hints, @Nullable ClassLoader classLoader) {
            hints.resources().registerPattern("dev/ratelimit/spring/redis/*.lua");
            hints.reflection().registerType(LettuceConnectionFactory.class, type -> type.withField("configuration"));
        }
    }
}
