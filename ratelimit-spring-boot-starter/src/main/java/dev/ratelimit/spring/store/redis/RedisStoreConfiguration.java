package dev.ratelimit.spring.store.redis;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.shared.SharedStore;
import dev.ratelimit.spring.store.shared.SharedStores;
import dev.ratelimit.spring.support.InvalidSettingException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.ImportRuntimeHints;
import org.springframework.context.annotation.Lazy;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** The Redis store, where the application has Lettuce. Nothing connects until a policy asks for the store. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(
        name = {"io.lettuce.core.RedisClient", "org.springframework.data.redis.connection.RedisConnectionFactory"})
@ImportRuntimeHints(RedisStoreConfiguration.Hints.class)
public final class RedisStoreConfiguration {

    /** The name of the store's bean. */
    public static final String STORE = "rateLimitRedisStore";

    /**
     * What the application's properties say.
     *
     * @param prefix the start of every key
     */
    public record Settings(String prefix, Duration timeout) {}

    @Bean(STORE)
    @Lazy
    SharedStore rateLimitRedisStore(
            Settings settings, ObjectProvider<RedisConnectionFactory> factories, SharedStores stores) {
        RedisConnectionFactory factory = factories.getIfUnique();
        if (factory == null || Server.factoryOf(factory) == null) {
            throw new InvalidSettingException(
                    "ratelimit.store",
                    "redis",
                    "The Redis store takes its settings from the application's LettuceConnectionFactory. Add "
                            + "org.springframework.boot:spring-boot-starter-data-redis, leave spring.data.redis."
                            + "client-type at lettuce, and if there are several factories mark one @Primary.");
        }
        return stores.open(
                new RedisBackend(
                        factory, settings.prefix, settings.timeout, TimeSource.system(), RedisBackend.source()),
                settings.timeout);
    }

    static final class Hints implements RuntimeHintsRegistrar {

        @Override
        public void registerHints(RuntimeHints hints, @Nullable ClassLoader classLoader) {
            hints.resources().registerPattern("dev/ratelimit/spring/store/redis/*.lua");
            hints.reflection().registerType(LettuceConnectionFactory.class, type -> type.withField("configuration"));
        }
    }
}
