package dev.ratelimit.spring.store.memory;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.support.EventLoops;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/**
 * One bound on the heap for all caches of keys. Each may use what the others leave. When the bound is reached, the
 * largest give way until they are equal, so a flood on one policy takes nothing from a smaller one.
 *
 * <p>It does that with one number, the level, which is every cache's capacity times its share. Caches evict for
 * themselves at their capacity, and the level is worked out anew each second and whenever they have grown a little.
 */
public final class HeapBound implements AutoCloseable {

    private static final Log log = LogFactory.getLog(HeapBound.class);

    /** The level is worked out anew each time that caches have grown by the capacity divided by this. */
    private static final int STEPS = 64;

    private final List<KeyCache<?>> caches = new CopyOnWriteArrayList<>();
    private final AtomicLong written = new AtomicLong();
    private final ThreadPoolTaskScheduler janitor = new ThreadPoolTaskScheduler();

    /** What the capacities add up to. The rest is for the room that each cache keeps for new keys. */
    private final long capacity;

    private volatile long level;

    /** Creates a bound, with a thread that expires keys while no traffic does. */
    public HeapBound(long bytes) {
        capacity = bytes / (Segments.RESERVE + 2) * Segments.RESERVE;
        level = capacity;
        janitor.setThreadNamePrefix("ratelimit-janitor-");
        janitor.setDaemon(true);
        janitor.setAwaitTerminationSeconds(1);
        janitor.initialize();
        var unused = janitor.scheduleWithFixedDelay(this::tidy, Duration.ofSeconds(1));
    }

    /** Returns a cache of what is only nice to know about keys. When the bound is reached it gets a quarter share. */
    public <V extends KeyCache.Entry> KeyCache<V> newMinorCache(TimeSource time, Supplier<V> blank) {
        return add(new KeyCache<>(this, 0.25, 0, time, blank, () -> {}));
    }

    /** Returns a cache of a policy's counts, which has its {@code max-keys} or a full share. */
    public <V extends KeyCache.Entry> KeyCache<V> newCache(StoreOptions options, TimeSource time, Supplier<V> blank) {
        Runnable warn = () -> log.warn(
                "Rate limit policy '" + options.policy() + "' has more live keys than it may "
                        + "hold, so some are forgotten early. Raise its max-keys or the heap; ratelimit.evictions counts them.");
        return add(new KeyCache<>(this, 1, options.maxKeys(), time, blank, warn));
    }

    private <V extends KeyCache.Entry> KeyCache<V> add(KeyCache<V> cache) {
        caches.add(cache);
        return cache;
    }

    /** Returns the most that one cache can hold, when it is alone. */
    long capacity() {
        return capacity;
    }

    long capacityOf(double share) {
        return Math.min(capacity, (long) ((double) level * share));
    }

    /** Learns that a cache has grown. The caller must hold no lock of any cache. */
    void noteWritten(long bytes) {
        if (written.addAndGet(bytes) > capacity / STEPS && written.getAndSet(0) > capacity / STEPS) {
            EventLoops.runOffLoop(this::rebalance);
        }
    }

    void tidy() {
        caches.forEach(KeyCache::tidy);
        rebalance();
    }

    /** Finds the highest level at which all caches fit if the largest grows to it, and has them adopt it. */
    private synchronized void rebalance() {
        List<Use> uses = caches.stream()
                .map(cache -> new Use(cache.bytes(), cache.share))
                .filter(use -> use.bytes > 0)
                .sorted(Comparator.comparingDouble(use -> use.bytes / use.share))
                .toList();
        double left = (double) capacity;
        double shares =
                uses.isEmpty() ? 1 : uses.stream().mapToDouble(Use::share).sum();
        // The smallest keep what they have, and leave the rest of their share to the larger ones.
        for (int i = 0; i < uses.size() - 1 && uses.get(i).bytes / uses.get(i).share < left / shares; i++) {
            left -= uses.get(i).bytes;
            shares -= uses.get(i).share;
        }
        level = (long) (left / shares);
        caches.forEach(KeyCache::resize);
    }

    private record Use(double bytes, double share) {}

    @Override
    public void close() {
        janitor.shutdown();
    }
}
