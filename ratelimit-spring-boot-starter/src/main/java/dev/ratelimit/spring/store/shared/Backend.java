package dev.ratelimit.spring.store.shared;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The wire to a shared store. It never sends anything twice unless it knows that the first attempt did not run, and it
 * leaves timeouts and outages to its caller. What is known not to have run fails with {@link NotRunException}.
 */
public interface Backend extends AutoCloseable {

    /** Returns the store's name as logs spell it, such as {@code Redis}. */
    String name();

    /** See {@link Store#type}. */
    default String type() {
        return name().toLowerCase(Locale.ROOT);
    }

    /** Throws {@link IllegalArgumentException} if one key's state under these limits could be too large. */
    default void requireRoomFor(Limits limits) {}

    /** Returns whether a shard runs the calls of several round trips in the order in which they were sent. */
    boolean keepsOrder();

    /**
     * Returns whether a round trip costs so much more than a call that it is worth waiting a moment for more calls. The
     * thread that has completed one does the waiting, so it must have nothing else to do.
     */
    default boolean gathersCalls() {
        return false;
    }

    /** Returns equal values for the operations that can share a round trip and an atomic step. Null stands for any. */
    String shardOf(@Nullable Operation operation);

    /** Returns the address of the server that has a shard, or an empty text if the store can only fail as a whole. */
    String nodeOf(String shard);

    /**
     * Connects afresh, and blocks until a shard has taken a write and has answered within a time limit. Commands that
     * are under way on the old connection get a little longer to be answered.
     *
     * @throws InvalidSettingException if waiting will not help, as with a wrong password
     */
    void connect(String shard, Duration limit);

    /** Connects afresh if the application's settings for the store have changed. May block. */
    default void followSettings() {}

    /** Deletes the keys that have recovered, if the store does not do that itself. May block. */
    default void deleteRecovered() {}

    /** Returns by how many nanoseconds the store's clock was last seen to be ahead of this instance's. */
    long clockOffset();

    /**
     * Runs calls on one shard in order, each atomically, by the rules of {@link KeyState}. Returns the results of each,
     * with their {@link Spending}.
     *
     * @param again to be asked when the store has answered that the calls must be sent again. It says whether anybody
     *     still waits for them.
     */
    CompletableFuture<List<List<Result>>> send(String shard, List<Call> calls, BooleanSupplier again);

    /** Returns a task that deletes some of a policy's keys each time it runs, and says whether there are more. */
    Supplier<CompletableFuture<Boolean>> deletion(String policy);

    /** Returns the live changes. */
    CompletableFuture<Map<String, String>> overrides();

    /** Sets a live change, or removes it if the value is null. */
    CompletableFuture<?> setOverride(String name, @Nullable String value);

    /** Returns how many keys each node has evicted for want of memory, leaving out those that do not say. May block. */
    default Map<String, Long> evictedKeys() {
        return Map.of();
    }

    @Override
    void close();
}
