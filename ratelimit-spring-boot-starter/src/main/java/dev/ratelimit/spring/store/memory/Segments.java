package dev.ratelimit.spring.store.memory;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Policy;
import com.github.benmanes.caffeine.cache.Policy.Eviction;
import com.github.benmanes.caffeine.cache.RemovalCause;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.memory.KeyCache.Entry;
import dev.ratelimit.spring.support.EventLoops;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The two Caffeine caches behind a {@link KeyCache}.
 *
 * <p>Size eviction cannot see what an entry holds, so a flood of new keys would free the exhausted ones. An entry that
 * is protected when it is evicted therefore moves to a second cache, where only its like compete with it, and moves back
 * when its key returns. Both moves happen under the first cache's lock for the key.
 */
final class Segments<V extends Entry> {

    /** This part of the capacity stays open to new keys, or they could never spend enough to be protected. */
    static final int RESERVE = 8;

    /** An entry, the cache's node, its hash table entry and an empty key, with room for 8-byte references. */
    static final int OVERHEAD_BYTES = 216;

    final Cache<String, V> active;
    final Cache<String, V> sheltered;
    final Policy<String, V> quietly;

    private final boolean weighed;
    private volatile long capacity;
    private volatile long shelteredWhenBalanced;

    /**
     * Creates empty caches.
     *
     * @param weighed whether the capacity is in bytes, and not in keys
     * @param onLoss told of each entry that is dropped while it still matters
     */
    Segments(boolean weighed, long capacity, TimeSource time, Runnable onLoss) {
        this.weighed = weighed;
        this.capacity = capacity;
        BiConsumer<String, V> drop = (key, entry) -> {
            if (entry.mattersUntil() > time.epochNanos()) {
                onLoss.run();
            }
        };
        Cache<String, V> shelter = cache(drop);
        sheltered = shelter;
        active = cache((key, entry) -> {
            if (entry.isProtected(time.epochNanos())) {
                shelter.put(key, entry);
            } else {
                drop.accept(key, entry);
            }
        });
        quietly = active.policy();
    }

    private Cache<String, V> cache(BiConsumer<String, V> whenEvicted) {
        Caffeine<Object, Object> builder = Caffeine.newBuilder();
        // Without weights, each of the cache's nodes is smaller.
        Caffeine<? super String, ? super V> bounded = weighed
                ? builder.maximumWeight(capacity).<String, V>weigher(Segments::weight)
                : builder.maximumSize(capacity);
        return bounded.executor(Runnable::run)
                .evictionListener((@Nullable String key, @Nullable V entry, RemovalCause cause) -> {
                    if (key != null && entry != null) {
                        entry.setCached(false);
                        whenEvicted.accept(key, entry);
                    }
                })
                .build();
    }

    static int weight(String key, Entry entry) {
        return OVERHEAD_BYTES + Character.BYTES * key.length() + entry.bytes();
    }

    /** Replaces a key's entry, from either cache, while nothing can evict it. Null stands for none. */
    void compute(String key, UnaryOperator<@Nullable V> change) {
        active.asMap().compute(key, (unused, present) -> {
            // Looking first saves a new key a second lock.
            boolean isSheltered = present == null && sheltered.policy().getIfPresentQuietly(key) != null;
            V before = isSheltered ? sheltered.asMap().remove(key) : present;
            V after = change.apply(before);
            if (after != null) {
                after.setCached(true);
            }
            return after;
        });
        long newlySheltered = sheltered.estimatedSize() - shelteredWhenBalanced;
        if (newlySheltered > 0 && newlySheltered > active.estimatedSize() / RESERVE) {
            // Noted first, so that the keys that follow do not each ask for it again.
            shelteredWhenBalanced = sheltered.estimatedSize();
            EventLoops.runOffLoop(this::balance);
        }
    }

    void dropRecoveredBy(long moment) {
        active.asMap().forEach((key, seen) -> {
            if (seen.mattersUntil() <= moment) {
                compute(key, entry -> {
                    if (entry != null) {
                        // Marking it first means that a take without the lock is either seen here or sees the mark.
                        entry.setCached(false);
                    }
                    return entry == null || entry.mattersUntil() <= moment ? null : entry;
                });
            }
        });
    }

    /** Drops the sheltered entries that have recovered. If they are many, those no longer protected move back. */
    void clearShelter(long now) {
        boolean many = weight(sheltered) > capacity / 2;
        sheltered.asMap().forEach((key, seen) -> {
            if (many ? !seen.isProtected(now) : seen.mattersUntil() <= now) {
                compute(key, entry -> entry == null || entry.mattersUntil() <= now ? null : entry);
            }
        });
    }

    void resize(long changed) {
        capacity = changed;
        eviction(sheltered).setMaximum(changed);
        // Shrinking the first cache moves entries to the second, so the first may have to shrink again.
        do {
            balance();
        } while (sheltered.estimatedSize() - shelteredWhenBalanced > active.estimatedSize() / RESERVE);
    }

    private void balance() {
        shelteredWhenBalanced = sheltered.estimatedSize();
        eviction(active).setMaximum(Math.max(capacity / RESERVE + 1, capacity - weight(sheltered)));
    }

    boolean isCrowded() {
        return weight() > capacity / 4 * 3;
    }

    long weight() {
        return weight(active) + weight(sheltered);
    }

    long size() {
        return active.estimatedSize() + sheltered.estimatedSize();
    }

    private long weight(Cache<String, V> cache) {
        return eviction(cache).weightedSize().orElseGet(cache::estimatedSize);
    }

    private Eviction<String, V> eviction(Cache<String, V> cache) {
        return cache.policy().eviction().orElseThrow();
    }
}
