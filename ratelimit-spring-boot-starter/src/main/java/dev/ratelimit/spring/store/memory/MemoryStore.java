package dev.ratelimit.spring.store.memory;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.AllOrNothing;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.StoreOptions;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Keeps usage in this instance. Its futures are always complete. */
public final class MemoryStore implements Store {

    private final TimeSource time;
    private final HeapBound bound;

    /** Creates a store whose policies without {@code max-keys} stay within the bound. */
    public MemoryStore(TimeSource time, HeapBound bound) {
        this.time = time;
        this.bound = bound;
    }

    @Override
    public Keyspace open(StoreOptions options) {
        return new MemoryKeyspace(this, options, time, bound);
    }

    @Override
    public CompletableFuture<List<Result>> execute(Call call) {
        return AllOrNothing.keyByKey(call, MemoryStore::onOneKey);
    }

    @Override
    public String type() {
        return "memory";
    }

    private static List<Result> onOneKey(Call call) {
        MemoryKeyspace keyspace = (MemoryKeyspace) call.first().keyspace();
        for (int i = 0; i < call.changes().size(); i++) {
            keyspace.change(call.changes().get(i));
        }
        List<Acquire> acquires = call.acquires();
        return acquires.size() == 1
                ? List.of(keyspace.acquire(acquires.get(0)))
                : acquires.stream().map(keyspace::acquire).toList();
    }
}
