package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The wire to a shared store. It never sends anything twice unless it knows that the first attempt did not run, and it
 * leaves timeouts and outages to its caller.
 */
public interface Backend extends AutoCloseable {

    /** Returns the store's name as logs spell it, such as {@code Redis}. */
    String name();

    /** Returns equal values for the operations that can share a round trip and an atomic step. Null stands for any. */
    String shardOf(@Nullable Operation operation);

    /**
     * Connects afresh, and blocks until a write to a shard has succeeded within a time limit.
     *
     * @throws InvalidSettingException if waiting will not help, as with a wrong password
     */
    void connect(String shard, Duration limit);

    /** Drops the connection, which fails the commands that are under way. Does not block. */
    void disconnect();

    /** Runs calls on one shard in order, each atomically, by the rules of {@link KeyState}. Returns the results of each. */
    CompletableFuture<List<List<Result>>> send(String shard, List<Call> calls);

    /** Returns a task that deletes some of a policy's keys each time it runs, and says whether there are more. */
    Supplier<CompletableFuture<Boolean>> deletion(String policy);

    /** Returns the live changes, after setting one (a name and a value), removing one (a name), or neither. */
    CompletableFuture<Map<String, String>> overrides(String... change);

    @Override
    void close();
}
