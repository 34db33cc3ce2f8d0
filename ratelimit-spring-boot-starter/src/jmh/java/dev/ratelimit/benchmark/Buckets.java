package dev.ratelimit.benchmark;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.ratelimit.Limit;
import io.github.bucket4j.Bandwidth;
import io.github.bucket4j.Bucket;
import io.github.bucket4j.local.LocalBucketBuilder;
import io.github.bucket4j.local.SynchronizationStrategy;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.function.Predicate;

/** Bucket4j, on its default millisecond clock, which is its fastest. */
final class Buckets {

    private Buckets() {}

    static List<Bandwidth> bandwidths(String limits) {
        return Arrays.stream(limits.split(","))
                .map(Limit::parse)
                .map(limit -> Bandwidth.builder()
                        .capacity(limit.burst())
                        .refillGreedy(limit.permits(), limit.period())
                        .build())
                .toList();
    }

    static Bucket local(List<Bandwidth> bandwidths, SynchronizationStrategy strategy) {
        LocalBucketBuilder builder = Bucket.builder().withSynchronizationStrategy(strategy);
        bandwidths.forEach(builder::addLimit);
        return builder.build();
    }

    /** A bucket per key, in a cache that is bounded and drops idle keys, as ours is and does. */
    static Predicate<String> inCaffeine(String limits, long maxKeys) {
        List<Bandwidth> bandwidths = bandwidths(limits);
        LoadingCache<String, Bucket> cache = Caffeine.newBuilder()
                .maximumSize(maxKeys)
                .expireAfterAccess(Duration.ofDays(1))
                .build(key -> local(bandwidths, SynchronizationStrategy.LOCK_FREE));
        return key -> cache.get(key).tryConsume(1);
    }
}
