package dev.ratelimit.spring.store.shared;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** How a shared store is doing. */
public final class StoreStatus {

    final LongAdder failures = new LongAdder();
    final List<LongConsumer> callListeners = new CopyOnWriteArrayList<>();
    final LongAdder evictedKeys = new LongAdder();

    /** What keeps each node out of reach, by {@link Backend#nodeOf}. */
    final Map<String, String> outages = new ConcurrentHashMap<>();

    /** Creates the status of a store that is not in use yet. */
    StoreStatus() {}

    /** Returns how many decisions, settlements and resets had to do without the store. */
    public long failures() {
        return failures.sum();
    }

    /** Tells a listener the nanoseconds of every round trip. */
    public void onCall(LongConsumer listener) {
        callListeners.add(listener);
    }

    /** Returns how many keys, of any application, the store has been seen to evict since this instance started. */
    public long evictedKeys() {
        return evictedKeys.sum();
    }

    /** Returns the cause of the present outage, or null while all nodes of the store answer. */
    public @Nullable String outage() {
        String causes = outages.entrySet().stream()
                .map(node -> (node.getKey().isEmpty() ? "" : node.getKey() + ": ") + node.getValue())
                .sorted()
                .collect(Collectors.joining("; "));
        return causes.isEmpty() ? null : causes;
    }
}
