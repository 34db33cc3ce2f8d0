package dev.ratelimit.benchmark;

import com.giffing.bucket4j.spring.boot.starter.config.cache.AbstractCacheResolverTemplate;
import com.giffing.bucket4j.spring.boot.starter.config.cache.AsyncCacheResolver;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.github.bucket4j.caffeine.CaffeineProxyManager;
import io.github.bucket4j.distributed.proxy.AbstractProxyManager;
import java.time.Duration;

/** Keeps the buckets of Bucket4j's WebFlux filter in Caffeine. The starter's own choices are all grids or Redis. */
class ReactiveBuckets extends AbstractCacheResolverTemplate<String> implements AsyncCacheResolver {

    @Override
    public String castStringToCacheKey(String key) {
        return key;
    }

    @Override
    public boolean isAsync() {
        return true;
    }

    @Override
    public AbstractProxyManager<String> getProxyManager(String cacheName) {
        return new CaffeineProxyManager<>(Caffeine.newBuilder(), Duration.ofMinutes(1));
    }
}
