package dev.ratelimit.spring.redis;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** How the Redis store is doing. Apart from the store, so that meters and health can watch without starting it. */
public final class RedisStatus {

    /** Completes when the first policy uses Redis, if one ever does. */
    final CompletableFuture<Void> inUse = new CompletableFuture<>();

    /** Decisions and other operations that had to do without Redis. */
    final LongAdder failures = new LongAdder();

    /** Each is told the nanoseconds of every round trip. */
    final List<LongConsumer> callListeners = new CopyOnWriteArrayList<>();

    /** What began the present outage, or null while Redis answers. */
    volatile @Nullable String outage;

    /** Creates the status of a store that is not in use yet. */
    public RedisStatus() {}

    boolean isDegraded() {
        return outage != null;
    }
}
