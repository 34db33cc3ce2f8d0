package dev.ratelimit.spring.autoconfigure;

import static dev.ratelimit.spring.support.InvalidSettingException.reading;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.autoconfigure.RateLimitProperties.StoreType;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.jdbc.JdbcStoreConfiguration;
import dev.ratelimit.spring.store.memcached.MemcachedStoreConfiguration;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.MemoryStore;
import dev.ratelimit.spring.store.redis.RedisStoreConfiguration;
import dev.ratelimit.spring.store.shared.SharedStores;
import dev.ratelimit.spring.support.InvalidSettingException;
import dev.ratelimit.spring.support.Syntax;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfigurationPackages;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Lazy;
import org.springframework.util.StringUtils;

/** Reads the properties of the stores. A shared store starts when the first policy asks for it. */
@Configuration(proxyBeanMethods = false)
@Import({RedisStoreConfiguration.class, JdbcStoreConfiguration.class, MemcachedStoreConfiguration.class})
final class StoreConfiguration {

    /** Throws {@link IllegalArgumentException} if the application lacks the store's library. */
    static Store store(StoreType type, BeanFactory beans) {
        return switch (type) {
            case MEMORY -> beans.getBean(MemoryStore.class);
            case REDIS ->
                shared(
                        beans,
                        RedisStoreConfiguration.STORE,
                        "The Redis store needs Lettuce. Add org.springframework.boot:spring-boot-starter-data-redis.");
            case JDBC ->
                shared(
                        beans,
                        JdbcStoreConfiguration.STORE,
                        "The JDBC store needs org.springframework.boot:spring-boot-starter-jdbc and the database's driver.");
            case MEMCACHED ->
                shared(
                        beans,
                        MemcachedStoreConfiguration.STORE,
                        "The Memcached store needs its client. Add com.spotify:folsom.");
        };
    }

    private static Store shared(BeanFactory beans, String name, String otherwise) {
        if (!beans.containsBean(name)) {
            throw new IllegalArgumentException(otherwise);
        }
        return beans.getBean(name, Store.class);
    }

    @Bean
    HeapBound rateLimitHeapBound() {
        return new HeapBound(Runtime.getRuntime().maxMemory() / 4);
    }

    @Bean
    MemoryStore rateLimitMemoryStore(ObjectProvider<TimeSource> time, HeapBound bound) {
        return new MemoryStore(time.getIfAvailable(TimeSource::system), bound);
    }

    @Bean
    SharedStores rateLimitSharedStores(HeapBound bound) {
        return new SharedStores(bound);
    }

    @Bean
    @Lazy
    RedisStoreConfiguration.Settings rateLimitRedisSettings(
            RateLimitProperties properties, ApplicationContext context) {
        RateLimitProperties.Redis redis = properties.redis();
        return new RedisStoreConfiguration.Settings(prefix(redis.prefix(), context), timeout("redis", redis.timeout()));
    }

    @Bean
    @Lazy
    JdbcStoreConfiguration.Settings rateLimitJdbcSettings(RateLimitProperties properties, ApplicationContext context) {
        RateLimitProperties.Jdbc jdbc = properties.jdbc();
        return new JdbcStoreConfiguration.Settings(
                unlessBlank(jdbc.url()),
                unlessBlank(jdbc.username()),
                StringUtils.hasLength(jdbc.password()) ? jdbc.password() : null,
                jdbc.initializeSchema(),
                jdbc.table().strip(),
                prefix(jdbc.prefix(), context),
                timeout("jdbc", jdbc.timeout()));
    }

    @Bean
    @Lazy
    MemcachedStoreConfiguration.Settings rateLimitMemcachedSettings(
            RateLimitProperties properties, ApplicationContext context) {
        RateLimitProperties.Memcached memcached = properties.memcached();
        return new MemcachedStoreConfiguration.Settings(
                memcached.servers(), prefix(memcached.prefix(), context), timeout("memcached", memcached.timeout()));
    }

    private static @Nullable String unlessBlank(@Nullable String text) {
        return text == null || text.isBlank() ? null : text.strip();
    }

    private static Duration timeout(String store, String text) {
        String property = "ratelimit." + store + ".timeout";
        long nanos = reading(property, text, () -> Syntax.nanos(text));
        if (nanos == 0) {
            throw new InvalidSettingException(property, text, "Use at least 1ms, such as 250ms.");
        }
        return Duration.ofNanos(nanos);
    }

    /** An application without a name goes by its package, so that two of them on one store still keep apart. */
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
}
