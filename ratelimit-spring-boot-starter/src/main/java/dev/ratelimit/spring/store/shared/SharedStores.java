package dev.ratelimit.spring.store.shared;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.memory.HeapBound;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;

/** The shared stores that an application uses. Meters and health watch them here, and so start none. */
public final class SharedStores {

    private final HeapBound bound;
    private final List<SharedStore> stores = new CopyOnWriteArrayList<>();
    private final List<Consumer<SharedStore>> listeners = new ArrayList<>();

    /** Creates the list, which is empty until a policy asks for a store. */
    public SharedStores(HeapBound bound) {
        this.bound = bound;
    }

    /** Connects to a store, or starts it in an outage if it is down. The caller closes it. */
    public synchronized SharedStore open(Backend backend, Duration timeout) {
        SharedStore store = new SharedStore(backend, timeout, bound, new StoreStatus(), TimeSource.system());
        stores.add(store);
        listeners.forEach(listener -> listener.accept(store));
        return store;
    }

    /** Returns the stores that have been opened. */
    public List<SharedStore> all() {
        return List.copyOf(stores);
    }

    /** Tells a listener of each store that has been opened, or will be. */
    public synchronized void onEach(Consumer<SharedStore> listener) {
        stores.forEach(listener);
        listeners.add(listener);
    }
}
