package dev.ratelimit.spring.store.shared;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.Usage;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.KeyCache;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One policy's keys in a shared store, with what this instance keeps about them, and what it does in an outage. */
final class SharedKeyspace extends Keyspace {

    final RefusalCache refusals;
    final @Nullable Leases leases;

    private final SharedStore shared;
    private final LastKnownUsage lastKnown;

    /** What counts during an outage. Null unless each instance is then to enforce the limit alone. */
    private final @Nullable Keyspace local;

    SharedKeyspace(SharedStore store, StoreOptions options, HeapBound bound, @Nullable Keyspace local) {
        super(store, options, store.time);
        this.shared = store;
        this.local = local;
        this.refusals = new RefusalCache(bound, clock);
        this.lastKnown = new LastKnownUsage(bound, clock);
        this.leases = options.lease() > 1 ? new Leases(options.lease(), bound, clock, store::send) : null;
    }

    static SharedKeyspace of(Operation operation) {
        return (SharedKeyspace) operation.keyspace();
    }

    /** Learns what the store said. */
    void note(TimedResult seen) {
        refusals.note(seen);
        if (local != null && seen.result().request().limits().canFit(0)) {
            lastKnown.note(seen);
        }
    }

    /** Refuses a cost that can never fit, which takes no knowledge of the key. */
    Result neverFits(Acquire request) {
        return Result.of(request, new Usage().look(request.limits(), request.cost(), 0, clock.epochNanos()));
    }

    /** Decides without the store. */
    Result inOutage(Acquire request) {
        long now = clock.epochNanos();
        Result known =
                request.limits().canFit(request.cost()) ? refusals.standingRefusal(request, now) : neverFits(request);
        if (known != null) {
            return known;
        }
        if (local != null) {
            lastKnown.carryOver(request.key(), local);
            return request.with(local, 0).await();
        }
        boolean allows = options.onFailure() == OnStoreFailure.ALLOW;
        return Result.of(
                request, allows ? Decision.UNLIMITED : new Decision(false, now, Result.NOMINAL_WAIT, List.of(), true));
    }

    /** Charges the local count for a hold whose charge cannot reach the store. */
    void chargeLocally(Change.Settle settle) {
        Result grant = settle.grant();
        if (local != null && grant.request().hold() != 0) {
            lastKnown.carryOver(settle.key(), local);
            Result moved = new Result(
                    grant.request().with(local, 0), grant.status(), grant.decision(), grant.permits(), 0, null);
            Call.of(new Change.Settle(moved, settle.permits())).await();
        }
    }

    /** Forgets what this instance keeps about a key that is being reset. */
    void forget(String key) {
        caches().forEach(cache -> cache.remove(key));
        if (local != null) {
            Call.of(new Change.Reset(local, key)).await();
        }
    }

    @Override
    public void resetAll() {
        if (local != null) {
            local.resetAll();
        }
        shared.deleteAll(options.policy());
        caches().forEach(KeyCache::clear);
    }

    private List<KeyCache<?>> caches() {
        return leases == null
                ? List.of(refusals.byKey, lastKnown.byKey)
                : List.of(refusals.byKey, lastKnown.byKey, leases.byKey);
    }

    /** The key itself never leaves this instance, as it may be a credential. */
    @Override
    public String id(String key) {
        return Fingerprint.of(key);
    }

    @Override
    public void requireRoomFor(Limits limits) {
        if (local != null) {
            local.requireRoomFor(limits);
        }
    }

    @Override
    public long keys() {
        return local == null ? 0 : local.keys();
    }

    @Override
    public long evictions() {
        return local == null ? 0 : local.evictions();
    }
}
