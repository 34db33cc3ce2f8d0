package dev.ratelimit.spring.store.memory;

import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.support.EventLoops;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.StampedLock;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An entry for each key of one policy, in bounded memory, kept for as long as it matters.
 *
 * <p>Each take moves the moment at which a key will have recovered. Telling Caffeine's expiry of that would cost several
 * decisions, so {@link #tidy} sweeps instead, and a known key is found without a lock.
 */
public final class KeyCache<V extends KeyCache.Entry> {

    private static final long SECOND = TimeUnit.SECONDS.toNanos(1);

    /** The pace of sweeps, which take about 0.1 µs a key. */
    private static final long VISITS_PER_SECOND = 16_384;

    private static final long VISITS_PER_SECOND_WHEN_CROWDED = 262_144;
    private static final long LONGEST_PAUSE = 30 * SECOND;
    private static final long QUICK_TO_COPY = 16_384;

    /** What a cache knows about one key. */
    public interface Entry {

        /** Returns the moment from which this can be forgotten. */
        long mattersUntil();

        /** Returns whether this should outlast a flood of new keys. */
        boolean isProtected(long now);

        /** Returns about how much heap this takes, beyond a few fields of its own. */
        int bytes();

        /** Learns that the cache has weighed and now holds this, or that it no longer does. */
        default void setCached(boolean cached) {}

        /** Returns true once after each sweep, if eviction should hear that the key is in use. */
        default boolean isFirstUseAfter(int sweep) {
            return false;
        }
    }

    /** What to do with an entry, given a fresh reading of the clock. */
    public interface Action<V, T> {
        T on(V entry, long now);
    }

    final double share;

    private final HeapBound bound;
    private final long maxKeys;
    private final TimeSource time;
    private final Supplier<V> blank;
    private final Runnable onFirstLoss;
    private final AtomicLong losses = new AtomicLong();

    /** Changing an entry takes the read lock, and replacing the segments takes the write lock. */
    private final StampedLock lock = new StampedLock();

    /** Null while there are no keys, so that an idle policy costs next to nothing. */
    private volatile @Nullable Segments<V> segments;

    private final AtomicInteger sweeps = new AtomicInteger();
    private volatile long sweptAt;
    private volatile long largestSize;

    /** Creates a cache of {@code maxKeys} keys, or if that is 0, of its share of the bound. */
    KeyCache(HeapBound bound, double share, long maxKeys, TimeSource time, Supplier<V> blank, Runnable onFirstLoss) {
        this.bound = bound;
        this.share = share;
        this.maxKeys = maxKeys;
        this.time = time;
        this.blank = blank;
        this.onFirstLoss = onFirstLoss;
    }

    /** Returns the entry of a key in use, without waiting for a lock. It can be evicted at any moment. */
    public @Nullable V peek(String key) {
        Segments<V> current = segments;
        if (current == null) {
            return null;
        }
        V entry = current.quietly.getIfPresentQuietly(key);
        // Eviction spares the keys that it has seen in use. Once between two sweeps is enough for that.
        return entry != null && entry.isFirstUseAfter(sweeps.get()) ? current.active.getIfPresent(key) : entry;
    }

    /** Returns a key's entry as {@link #peek} does, even if a flood has pushed it aside. */
    public @Nullable V find(String key) {
        Segments<V> current = segments;
        V entry = peek(key);
        return entry != null || current == null
                ? entry
                : current.sheltered.policy().getIfPresentQuietly(key);
    }

    /** Runs an action on a key's entry, made if need be, while nothing can evict it. Then weighs it again. */
    public <T> T update(String key, Action<V, T> action) {
        var outcome = new Object() {
            @Nullable
            T value;

            long growth;
        };
        while (!write(current -> current.compute(key, present -> {
            V entry = present != null ? present : blank.get();
            // The clock is read under the lock. The key may just have been dropped as recovered, and with an older
            // reading its new entry would grant permits for a moment at which it was still spent.
            long now = time.epochNanos();
            outcome.value = action.on(entry, now);
            outcome.growth = Segments.weight(key, entry);
            return present == null && entry.mattersUntil() <= now ? null : entry;
        }))) {
            createSegments();
        }
        if (maxKeys == 0) {
            bound.noteWritten(outcome.growth);
        }
        return Objects.requireNonNull(outcome.value);
    }

    /** Forgets a key. */
    public void remove(String key) {
        write(current -> current.compute(key, entry -> {
            if (entry != null) {
                entry.setCached(false);
            }
            return null;
        }));
    }

    /** Forgets every key. */
    public void clear() {
        entries().forEach(entry -> remove(entry.getKey()));
    }

    /** Returns every key with its entry. */
    public Stream<Map.Entry<String, V>> entries() {
        return Stream.ofNullable(segments)
                .flatMap(current -> Stream.of(current.active, current.sheltered))
                .flatMap(cache -> cache.asMap().entrySet().stream());
    }

    /** Throws {@link IllegalArgumentException} if there could never be room for one key's counts under some limits. */
    public void requireRoomFor(Limits limits) {
        long bytes = Segments.OVERHEAD_BYTES + Character.BYTES * Fingerprint.LONGEST_KEPT + limits.mostBytes();
        if (maxKeys == 0 && bytes > bound.capacity()) {
            throw new IllegalArgumentException("One key under " + limits + " can take " + bytes / 1024 + " KB, and all "
                    + "keys together have " + bound.capacity() / 1024 + " KB. Use sliding-counter, or raise the heap.");
        }
    }

    /** Returns how many entries were dropped while they still mattered. */
    public long losses() {
        return losses.get();
    }

    /** Returns the number of keys. */
    public long size() {
        Segments<V> current = segments;
        return current == null ? 0 : current.size();
    }

    /** Returns the heap that counts toward the bound. */
    long bytes() {
        Segments<V> current = segments;
        return current == null || maxKeys > 0 ? 0 : current.weight();
    }

    /** Adopts the bound's present level. */
    void resize() {
        largestSize = Math.max(largestSize, size());
        write(current -> current.resize(capacity()));
    }

    /** Drops what no longer matters. */
    void tidy() {
        largestSize = Math.max(largestSize, size());
        write(this::sweep);
        // New keys wait while the entries are copied, so a large cache must have shrunk further.
        if (segments != null && size() <= Math.max(Math.min(largestSize / 4, QUICK_TO_COPY), largestSize / 32)) {
            replaceSegments(this::compacted);
        }
    }

    private void sweep(Segments<V> current) {
        boolean crowded = current.isCrowded();
        long pause = Math.min(
                LONGEST_PAUSE, size() / (crowded ? VISITS_PER_SECOND_WHEN_CROWDED : VISITS_PER_SECOND) * SECOND);
        long now = time.epochNanos();
        if (Math.abs(now - sweptAt) >= pause) {
            sweptAt = now;
            sweeps.incrementAndGet();
            // While there is room, a key that soon returns is spared the making of a new entry.
            current.dropRecoveredBy(crowded ? now : now - Math.max(SECOND, pause));
            current.clearShelter(now);
        }
    }

    /** Caffeine's tables never shrink, so each policy would keep the memory of its largest flood, outside the bound. */
    private @Nullable Segments<V> compacted(@Nullable Segments<V> old) {
        largestSize = size();
        if (old == null || old.size() == 0) {
            return null;
        }
        Segments<V> fresh = newSegments();
        fresh.sheltered.putAll(old.sheltered.asMap());
        fresh.active.putAll(old.active.asMap());
        return fresh;
    }

    private Segments<V> newSegments() {
        return new Segments<>(maxKeys == 0, capacity(), time, () -> {
            if (losses.incrementAndGet() == 1) {
                onFirstLoss.run();
            }
        });
    }

    private long capacity() {
        return maxKeys > 0 ? maxKeys : bound.capacityOf(share);
    }

    /** Runs a write, or returns false if there are no segments. */
    private boolean write(Consumer<Segments<V>> write) {
        long stamp = readStamp();
        try {
            Segments<V> current = segments;
            if (current != null) {
                write.accept(current);
            }
            return current != null;
        } finally {
            lock.unlockRead(stamp);
        }
    }

    /** The read lock keeps compaction out, and unlike the write lock it holds up no other key. */
    private void createSegments() {
        Segments<V> fresh = newSegments();
        long stamp = readStamp();
        try {
            synchronized (this) {
                segments = segments != null ? segments : fresh;
            }
        } finally {
            lock.unlockRead(stamp);
        }
    }

    private void replaceSegments(UnaryOperator<@Nullable Segments<V>> change) {
        long stamp = lock.writeLock();
        try {
            segments = change.apply(segments);
        } finally {
            lock.unlockWrite(stamp);
        }
    }

    /** An event loop must not park. It meets the write lock only while a cache that has shrunk is copied. */
    private long readStamp() {
        long stamp = lock.tryReadLock();
        while (stamp == 0 && EventLoops.isCurrent()) {

            stamp = lock.tryReadLock();
        }
        return stamp != 0 ? stamp : lock.readLock();
    }
}
