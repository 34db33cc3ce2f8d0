package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * Delivers what the store is owed for the keys that no request asks about. One small batch is under way at a time, with
 * a pause as long as it took, so that requests never queue behind much and the store is left half of its time.
 */
final class CatchUp {

    /** In {@link Call#weight}. */
    private static final int BATCH = 128;

    private final SharedStore store;
    private final List<SharedKeyspace> keyspaces;
    private final CircuitBreaker breaker;

    private final AtomicBoolean isOwed = new AtomicBoolean();
    private int seenGeneration;

    CatchUp(SharedStore store, List<SharedKeyspace> keyspaces, CircuitBreaker breaker) {
        this.store = store;
        this.keyspaces = keyspaces;
        this.breaker = breaker;
    }

    /** Learns of a debt to a node that answers. Those to any other are looked for when it is back. */
    void expect() {
        isOwed.set(true);
    }

    /** Blocks until all has been delivered that can be, or until it is told to stop. */
    synchronized void run(BooleanSupplier goesOn) {
        int generation = breaker.generation();
        if (!isOwed.getAndSet(false) && generation == seenGeneration) {
            return;
        }
        seenGeneration = generation;
        for (SharedKeyspace keyspace : keyspaces) {
            Iterator<String> keys = keyspace.local.owing().iterator();
            while (keys.hasNext()) {
                if (!goesOn.getAsBoolean()) {
                    expect();
                    return;
                }
                long start = System.nanoTime();
                sendBatch(keyspace, keys).join();
                LockSupport.parkNanos(System.nanoTime() - start);
            }
        }
    }

    private CompletableFuture<?> sendBatch(SharedKeyspace keyspace, Iterator<String> keys) {
        CompletableFuture<?> all = CompletableFuture.completedFuture(null);
        for (int size = 0; size < BATCH && keys.hasNext(); ) {
            String key = keys.next();
            List<Change> owed = store.canSend(keyspace, key) ? keyspace.local.takeOwed(key) : List.of();
            List<Acquire> peek = List.of();
            for (Change change : owed) {
                // Its answer is what the key goes on from in the next outage.
                peek = change.limits().isUnlimited()
                        ? peek
                        : List.of(Acquire.peek(keyspace, key, change.limits(), 0, 0));
            }
            if (!owed.isEmpty()) {
                size += new Call(owed, peek).weight();
                all = CompletableFuture.allOf(all, store.send(owed, new Call(List.of(), peek)));
            }
        }
        return all;
    }
}
