package dev.ratelimit.spring.store;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/** A place to keep usage. Safe to share between threads. */
public interface Store {

    /** Returns the value of the {@code store} property that stands for this. */
    String type();

    /** Returns the keys of one policy. Called once per policy. */
    Keyspace open(StoreOptions options);

    /**
     * Runs a call on keyspaces of this store, and returns a result for each acquire. It never blocks, and an outage
     * does not fail it.
     */
    CompletableFuture<List<Result>> execute(Call call);

    /** Returns the results of a call that is under way, for a thread that has nothing else to do. */
    default List<Result> await(CompletableFuture<List<Result>> results) {
        return results.join();
    }
}
