package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.KeyCache;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.Stream;

/**
 * The keys of one policy that are, or lately were, counted without the store. Counting and owing are separate steps,
 * because it may be a while before it is known whether the store has run a call after all.
 */
final class LocalKeys {

    final Holds holds = new Holds();
    final LastKnownUsage lastKnown;
    final KeyCache<LocalKey> byKey;
    final UntoldWarnings warnings;

    private final Keyspace keyspace;
    private final LongSupplier storeClockOffset;
    private final Consumer<Operation> onDebt;

    /**
     * Creates the keys, of which there are none yet.
     *
     * @param onDebt told of an operation on each key for which the store is owed something
     */
    LocalKeys(Keyspace keyspace, HeapBound bound, LongSupplier storeClockOffset, Consumer<Operation> onDebt) {
        this.keyspace = keyspace;
        this.storeClockOffset = storeClockOffset;
        this.onDebt = onDebt;
        this.lastKnown = new LastKnownUsage(bound, keyspace.clock);
        this.warnings = new UntoldWarnings(bound, keyspace.clock);
        this.byKey = bound.newCache(keyspace.options, keyspace.clock, LocalKey::new);
    }

    /** Counts an acquire. */
    Result acquire(Acquire request) {
        return counting(request, (local, now) -> {
            Result result = local.acquire(request, holds.permitsOf(request.key()), now);
            holds.add(result, now);
            return result;
        });
    }

    /** Counts a settlement, and returns when. */
    long settle(Change.Settle settle) {
        return counting(settle, (local, now) -> {
            local.settle(settle, now);
            holds.remove(settle.grant());
            return now;
        });
    }

    /** Counts a block or a credit. */
    void count(Change.Charge charge) {
        counting(charge, (local, now) -> {
            local.count(charge.spending(), now);
            return local;
        });
    }

    /** Owes the store a block or a credit that it has not had. */
    void oweStanding(Change.Charge charge) {
        counting(charge, (local, now) -> {
            local.oweStanding(charge.spending(), now);
            return local;
        });
    }

    /** Owes the store the permits of a grant that was made here. */
    void oweGrant(Result grant) {
        counting(grant.request(), (local, now) -> {
            local.owe(grant, index -> paidAtGrant(grant, index), null, now);
            return local;
        });
    }

    /** Owes the store a settlement that was counted here at a moment. */
    void oweSettlement(Change.Settle settle, long at) {
        Result grant = settle.grant();
        boolean grantedHere = LocalKey.hasGranted(grant);
        counting(settle, (local, now) -> {
            // The store refunds its own grants, as it knows whether the key was reset since.
            long least = grantedHere ? Long.MIN_VALUE : 0;
            local.owe(grant, index -> Math.max(least, settle.permits() - paidAtGrant(grant, index)), at, now);
            return local;
        });
        if (!grantedHere && grant.request().hold() != 0) {
            oweAsIs(settle.permits() == 0 ? settle : release(grant));
        } else if (!grantedHere && settle.permits() < grant.permits()) {
            oweAsIs(settle);
        }
    }

    /** Returns what ends a hold and neither charges nor refunds, so that it can be repeated. */
    static Change release(Result grant) {
        return new Change.Settle(grant.paidBy(null), 0);
    }

    private static long paidAtGrant(Result grant, int index) {
        boolean isLeaky = grant.request().limits().isLeaky(index);
        return grant.request().hold() == 0 || isLeaky ? grant.permits() : 0;
    }

    /** Owes the store a change as it is. */
    void oweAsIs(Change change) {
        counting(change, (local, now) -> {
            local.backlog.add(change);
            return local;
        });
    }

    private <T> T counting(Operation operation, KeyCache.Action<LocalKey, T> action) {
        T outcome = locked(operation.key(), (local, now) -> {
            local.goOnFrom(lastKnown.of(operation.key()), storeClockOffset.getAsLong(), now);
            return action.on(local, now);
        });
        onDebt.accept(operation);
        return outcome;
    }

    private <T> T locked(String key, KeyCache.Action<LocalKey, T> action) {
        return byKey.update(key, (local, now) -> {
            synchronized (local) {
                return action.on(local, now);
            }
        });
    }

    /** Returns what the next call for a key has to carry. */
    List<Change> takeOwed(String key) {
        return byKey.find(key) == null ? List.of() : locked(key, (local, now) -> local.takeOwed(keyspace, key));
    }

    /** Returns the keys for which the store is owed something. */
    Stream<String> owing() {
        return byKey.entries()
                .filter(entry -> {
                    synchronized (entry.getValue()) {
                        return !entry.getValue().backlog.isEmpty();
                    }
                })
                .map(Map.Entry::getKey);
    }

    /** Learns that the store has run a change. */
    void delivered(Change change) {
        if (change instanceof Change.Charge charge) {
            locked(change.key(), (local, now) -> {
                local.backlog.delivered(charge);
                return local;
            });
        } else if (change instanceof Change.Settle settle) {
            holds.remove(settle.grant());
        } else if (change instanceof Change.Reset) {
            lastKnown.byKey.remove(change.key());
        }
    }

    /** Learns what the store has answered, and returns that with any warning that is still to be told. */
    Result answered(Result result, long now) {
        holds.add(result, now);
        if (result.spending() != null && keyspace.options.onFailure() == OnStoreFailure.LOCAL) {
            lastKnown.note(result, result.spending(), now);
        }
        LocalKey local = byKey.find(result.request().key());
        if (local != null) {
            synchronized (local) {
                local.endIfDelivered();
            }
        }
        return warnings.addTo(result);
    }

    /** Forgets a key that is being reset, and what was owed for it. */
    void forget(String key) {
        lastKnown.byKey.remove(key);
        byKey.remove(key);
    }
}
