package dev.ratelimit.spring.store.serialized;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.AllOrNothing;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.shared.Backend;
import dev.ratelimit.spring.store.shared.OverridesLife;
import dev.ratelimit.spring.support.LogOnce;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Decides in Java on the bytes that a store keeps. The store supplies only a {@link Transaction}, by a lock or a swap. */
public abstract class SerializedBackend implements Backend {

    /** Each decision reads and writes a key's whole log, at about six bytes a call. */
    private static final long MOST_LOGGED_PERMITS = 10_000;

    protected final RecordNames names;
    protected final TimeSource time;

    private final boolean hasClock;
    private final LogOnce unreadableKey = new LogOnce();
    private final OverridesLife overridesLife = new OverridesLife();

    /**
     * Creates the back end.
     *
     * @param hasClock whether the store tells the time, so that all instances read one clock
     */
    protected SerializedBackend(String prefix, boolean hasClock, TimeSource time) {
        this.names = new RecordNames(prefix);
        this.hasClock = hasClock;
        this.time = time;
    }

    /** Runs a transaction whose records share a shard. It fails, and asks {@code again}, as {@link #send} does. */
    protected abstract <T> CompletableFuture<T> run(Transaction<T> transaction, BooleanSupplier again);

    @Override
    public final boolean keepsOrder() {
        return false;
    }

    @Override
    public final void requireRoomFor(Limits limits) {
        long logged = limits.list().stream()
                .filter(limit -> limit.algorithm() == Algorithm.SLIDING_WINDOW)
                .mapToLong(Limit::permits)
                .sum();
        if (logged > MOST_LOGGED_PERMITS) {
            throw new IllegalArgumentException("A key's sliding windows may have " + MOST_LOGGED_PERMITS
                    + " permits in all in the " + type() + " store, and these have " + logged
                    + ", because each call rewrites their whole log. Use sliding-counter, or the redis store.");
        }
    }

    @Override
    public final CompletableFuture<List<List<Result>>> send(String shard, List<Call> calls, BooleanSupplier again) {
        SortedMap<String, Limits> expected = new TreeMap<>();
        for (Call call : calls) {
            for (int i = 0; i < call.size(); i++) {
                expected.put(names.of(call.operation(i)), call.operation(i).limits());
            }
        }
        return run(
                new Transaction<>(
                        new TreeSet<>(expected.keySet()), (stored, now) -> decide(calls, expected, stored, now)),
                again);
    }

    private Transaction.Outcome<List<List<Result>>> decide(
            List<Call> calls, SortedMap<String, Limits> expected, Map<String, byte[]> stored, long now) {
        Map<String, StoredKey> keys = new LinkedHashMap<>();
        Map<String, byte[]> readable = new HashMap<>(stored);
        expected.forEach((name, limits) -> {
            try {
                byte[] bytes = stored.get(name);
                keys.put(name, bytes == null ? new StoredKey(now) : StoredKey.read(bytes, limits, now, hasClock));
            } catch (RuntimeException e) {
                unreadableKey.log(
                        "The rate limit key " + name + " in " + name() + " could not be read, and starts anew: "
                                + e.getMessage(),
                        null);
                readable.remove(name);
                keys.put(name, new StoredKey(now));
            }
        });
        List<List<Result>> results = new ArrayList<>(calls.size());
        for (Call call : calls) {
            results.add(
                    AllOrNothing.keyByKey(call, part -> onOneKey(part, keys)).join());
        }
        List<Transaction.Write> writes = new ArrayList<>(keys.size());
        keys.forEach((name, key) -> {
            Transaction.Write write = key.toWrite(name, readable.get(name));
            if (write != null) {
                writes.add(write);
            }
        });
        return new Transaction.Outcome<>(writes, results);
    }

    private List<Result> onOneKey(Call call, Map<String, StoredKey> keys) {
        String name = names.of(call.first());
        StoredKey key = Objects.requireNonNull(keys.get(name));
        for (Change change : call.changes()) {
            if (change instanceof Change.Settle settle) {
                key.settle(settle);
            } else if (change instanceof Change.Renew renew) {
                key.renew(renew);
            } else if (change instanceof Change.Charge charge) {
                key.charge(charge, time.epochNanos());
            } else {
                key = key.reset();
                keys.put(name, key);
            }
        }
        List<Result> results = new ArrayList<>(call.acquires().size());
        for (Acquire request : call.acquires()) {
            results.add(key.acquire(request));
        }
        return results;
    }

    @Override
    public final CompletableFuture<Map<String, String>> overrides() {
        return editOverrides(values -> !values.isEmpty() && overridesLife.takeRenewal(time.epochNanos()));
    }

    @Override
    public final CompletableFuture<?> setOverride(String name, @Nullable String value) {
        return editOverrides(values -> {
            values.compute(name, (same, old) -> value);
            return true;
        });
    }

    private CompletableFuture<Map<String, String>> editOverrides(Predicate<Properties> edit) {
        return run(StoredOverrides.transaction(names.overrides(), edit), () -> true);
    }
}
