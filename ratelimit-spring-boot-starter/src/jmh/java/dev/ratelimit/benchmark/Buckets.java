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

    /** A bucket per key, in a bounded cache. Ours always drops idle keys. */
    static Predicate<String> inCaffeine(String limits, long maxKeys, boolean dropsIdleKeys) {
        List<Bandwidth> bandwidths = bandwidths(limits);
        Caffeine<Object, Object> bounded = Caffeine.newBuilder().maximumSize(maxKeys);
        LoadingCache<String, Bucket> cache = (dropsIdleKeys ? bounded.expireAfterAccess(Duration.ofDays(1)) : bounded)
                .build(key -> local(bandwidths, SynchronizationStrategy.LOCK_FREE));
        return key -> cache.get(key).tryConsume(1);
    }
}
