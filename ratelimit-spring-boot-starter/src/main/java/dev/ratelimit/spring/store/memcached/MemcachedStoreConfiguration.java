package dev.ratelimit.spring.store.memcached;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.shared.SharedStore;
import dev.ratelimit.spring.store.shared.SharedStores;
import java.time.Duration;
import java.util.List;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;

/** The Memcached store, where the application has Folsom. Nothing connects until a policy asks for the store. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = "com.spotify.folsom.MemcacheClient")
public final class MemcachedStoreConfiguration {

    /** The name of the store's bean. */
    public static final String STORE = "rateLimitMemcachedStore";

    /**
     * What the application's properties say.
     *
     * @param servers each as {@code host:port} or {@code host}
     * @param prefix the start of every key
     */
    public record Settings(List<String> servers, String prefix, Duration timeout) {}

    @Bean(STORE)
    @Lazy
    SharedStore rateLimitMemcachedStore(Settings settings, SharedStores stores) {
        return stores.open(new MemcachedBackend(settings, TimeSource.system()), settings.timeout);
    }
}
