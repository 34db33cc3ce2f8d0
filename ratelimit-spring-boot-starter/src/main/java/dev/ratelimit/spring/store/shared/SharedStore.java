package dev.ratelimit.spring.store.shared;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.AllOrNothing;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.OverrideStore;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.support.InvalidSettingException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;

/**
 * Keeps usage where all instances of an application share it. A call is answered by the first of these that can: the
 * {@link RefusalCache}, {@link Leases}, the {@link Backend} through the {@link Batcher}, and the policy's outage rule.
 */
public final class SharedStore implements Store, OverrideStore, AutoCloseable {

    /** How long a hold lasts unless it is renewed, and so how long the holds of a dead instance block others. */
    public static final Duration HOLD_LIFE = Duration.ofSeconds(25);

    private static final long HOLD_RENEWAL_NANOS = HOLD_LIFE.toNanos() / 5;

    final TimeSource time;

    private final Backend backend;
    private final HeapBound bound;
    private final StoreStatus status;
    private final CircuitBreaker breaker;
    private final Batcher batcher;
    private final List<Leases> allLeases = new CopyOnWriteArrayList<>();

    /** This instance's holds by id, each with the time of its last renewal. */
    private final Map<Long, TimedResult> holds = new ConcurrentHashMap<>();

    private final Store local;

    /**
     * Connects, or starts in an outage if the store is down.
     *
     * @param local counts during outages
     */
    public SharedStore(
            Backend backend, Duration timeout, Store local, HeapBound bound, StoreStatus status, TimeSource time) {
        this.backend = backend;
        this.local = local;
        this.bound = bound;
        this.status = status;
        this.time = time;
        this.breaker = new CircuitBreaker(backend, timeout, status);
        this.batcher = new Batcher(backend, breaker);
        breaker.repeat(this::tidy, Leases.LIFE.dividedBy(2));
        status.inUse.complete(backend.name().toLowerCase(Locale.ROOT));
    }

    @Override
    public Keyspace open(StoreOptions options) {
        if (options.lease() > 1 && options.hasHolds()) {
            throw new InvalidSettingException(
                    "ratelimit.policies." + options.policy() + ".lease",
                    options.lease(),
                    "count-only settles each request with the store, so it cannot spend from a lease. Remove either.");
        }
        SharedKeyspace keyspace = new SharedKeyspace(
                this, options, bound, options.onFailure() == OnStoreFailure.LOCAL ? local.open(options) : null);
        if (keyspace.leases != null) {
            allLeases.add(keyspace.leases);
        }
        return keyspace;
    }

    @Override
    public CompletableFuture<List<Result>> execute(Call call) {
        List<Result> recalled = RefusalCache.recall(call, time);
        if (recalled != null) {
            return CompletableFuture.completedFuture(recalled);
        }
        return AllOrNothing.execute(call, this::partOf, this::ask).thenApply(results -> note(call, results));
    }

    @Override
    public List<Result> await(CompletableFuture<List<Result>> results) {
        batcher.stayAwakeFor(results);
        return results.join();
    }

    private Object partOf(Operation operation) {
        if (isBlocked(operation)) {
            return operation;
        }
        return SharedKeyspace.of(operation).leases == null
                ? backend.shardOf(operation)
                : Map.entry(operation.keyspace(), operation.key());
    }

    private static boolean isBlocked(Operation operation) {
        return operation instanceof Acquire request && !request.limits().canFit(0);
    }

    private CompletableFuture<List<Result>> ask(Call part) {
        SharedKeyspace keyspace = SharedKeyspace.of(part.first());
        if (isBlocked(part.first())) {
            return CompletableFuture.completedFuture(
                    part.acquires().stream().map(keyspace::neverFits).toList());
        }
        return keyspace.leases == null ? send(part) : keyspace.leases.execute(part);
    }

    /** Sends a call on one shard, or has the policies' outage rules answer it. */
    CompletableFuture<List<Result>> send(Call call) {
        return batcher.submit(call).exceptionallyCompose(error -> {
            status.failures.add(
                    call.changes().isEmpty() ? call.size() : call.changes().size());
            for (Change change : call.changes()) {
                if (change instanceof Change.Settle settle) {
                    SharedKeyspace.of(settle).chargeLocally(settle);
                }
                owe(change, error);
            }
            return AllOrNothing.execute(new Call(List.of(), call.acquires()), each -> each, SharedStore::inOutage);
        });
    }

    private static CompletableFuture<List<Result>> inOutage(Call equalAcquires) {
        List<Result> results = equalAcquires.acquires().stream()
                .map(request -> SharedKeyspace.of(request).inOutage(request))
                .toList();
        return CompletableFuture.completedFuture(results);
    }

    /** Delivers a change after the outage. A settlement that may have arrived is not repeated, so it never counts twice. */
    private void owe(Change change, Throwable error) {
        if (change instanceof Change.Reset
                || NestedExceptionUtils.getMostSpecificCause(error) instanceof OutOfReachException) {
            breaker.postpone(() -> {
                try {
                    note(Call.of(change), batcher.submit(Call.of(change)).join());
                } catch (CompletionException e) {
                    owe(change, e);
                }
            });
        }
    }

    private List<Result> note(Call call, List<Result> results) {
        for (Change change : call.changes()) {
            SharedKeyspace.of(change).refusals.forget(change.key());
            if (change instanceof Change.Settle settle) {
                holds.remove(settle.grant().request().hold());
            } else if (change instanceof Change.Reset) {
                SharedKeyspace.of(change).forget(change.key());
            }
        }
        long now = time.epochNanos();
        for (Result result : results) {
            // The results of outage rules are about other keyspaces, or have no quotas.
            if (result.request().keyspace() instanceof SharedKeyspace keyspace
                    && !result.decision().quotas().isEmpty()) {
                TimedResult seen = new TimedResult(result, now);
                if (result.isGrant() && result.request().hold() != 0) {
                    holds.put(result.request().hold(), seen);
                }
                if (result.isGrant() || !breaker.isOpen()) {
                    keyspace.note(seen);
                }
            }
        }
        return results;
    }

    /** Ends the leases that have run out, and renews the holds that are due. */
    void tidy() {
        long now = time.epochNanos();
        allLeases.forEach(leases -> leases.expire(now));
        holds.forEach((id, seen) -> {
            if (now - seen.since() >= HOLD_RENEWAL_NANOS
                    && !breaker.isOpen()
                    && holds.replace(id, seen, new TimedResult(seen.result(), now))) {
                var unused = batcher.submit(Call.of(new Change.Renew(seen.result())));
            }
        });
    }

    /** Deletes a policy's keys, now or after the outage. */
    void deleteAll(String policy) {
        Supplier<CompletableFuture<Boolean>> deletion = backend.deletion(policy);
        try {
            for (boolean more = true; more; ) {
                more = await(deletion);
            }
        } catch (CompletionException e) {
            status.failures.increment();
            breaker.postpone(() -> deleteAll(policy));
        }
    }

    @Override
    public Map<String, String> read() {
        return await(backend::overrides);
    }

    @Override
    public void post(String name, @Nullable String value) {
        await(() -> value == null ? backend.overrides(name) : backend.overrides(name, value));
    }

    private <T> T await(Supplier<CompletableFuture<T>> command) {
        return breaker.call(backend.shardOf(null), command).join();
    }

    /** Returns the unspent leases, and lets the settlements under way arrive. */
    @Override
    public void close() {
        allLeases.forEach(leases -> leases.expire(Long.MAX_VALUE));
        try {
            batcher.drain(Duration.ofSeconds(1));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        breaker.close();
    }
}
