package dev.ratelimit.spring.store.shared;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.Usage;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.memory.HeapBound;
import java.util.List;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** One policy's keys in a shared store, with what this instance keeps about them, and what it does in an outage. */
final class SharedKeyspace extends Keyspace {

    final RefusalCache refusals;
    final LocalKeys local;
    final @Nullable Leases leases;

    private final SharedStore shared;
    private final LongSupplier storeClockOffset;

    SharedKeyspace(SharedStore store, StoreOptions options, HeapBound bound, LongSupplier storeClockOffset) {
        super(store, options, store.time);
        this.shared = store;
        this.storeClockOffset = storeClockOffset;
        this.refusals = new RefusalCache(bound, clock);
        this.local = new LocalKeys(this, bound, storeClockOffset, store::noteDebt);
        this.leases = options.lease() > 1 ? new Leases(options.lease(), bound, clock, store::send) : null;
    }

    static SharedKeyspace of(Operation operation) {
        return (SharedKeyspace) operation.keyspace();
    }

    /** Refuses a cost that can never fit, which takes no knowledge of the key. */
    Result neverFits(Acquire request) {
        long now = clock.epochNanos() + clock.correctionNanos();
        return Result.of(request, new Usage().look(request.limits(), request.cost(), 0, now));
    }

    /** Decides without the store. */
    Result inOutage(Acquire request) {
        long now = clock.epochNanos();
        // Only the local count knows of a credit, with which a cost above the limit may fit.
        boolean mayFit = request.limits().canFit(options.onFailure() == OnStoreFailure.LOCAL ? 0 : request.cost());
        Result known = mayFit ? refusals.standingRefusal(request, now) : neverFits(request);
        if (known != null) {
            return known;
        }
        return switch (options.onFailure()) {
            case LOCAL -> local.acquire(request);
            case ALLOW -> Result.of(request, Decision.UNLIMITED);
            case DENY ->
                Result.of(
                        request,
                        new Decision(false, now + clock.correctionNanos(), Result.NOMINAL_WAIT, List.of(), true));
        };
    }

    /** Forgets the answers that a change of a key has outdated. */
    void changed(Change change) {
        refusals.forget(change.key());
        if (leases != null && !(change instanceof Change.OfGrant)) {
            leases.byKey.remove(change.key());
        }
    }

    @Override
    protected long clockOffset() {
        return storeClockOffset.getAsLong();
    }

    @Override
    protected long windowOffset() {
        return 0;
    }

    @Override
    public void resetAll() {
        local.byKey.clear();
        shared.deletions.deleteAll(options.policy());
        refusals.byKey.clear();
        local.lastKnown.byKey.clear();
        if (leases != null) {
            leases.byKey.clear();
        }
    }

    /** The key itself never leaves this instance, as it may be a credential. */
    @Override
    public String id(String key) {
        return Fingerprint.of(key);
    }

    @Override
    public void requireRoomFor(Limits limits) {
        shared.backend.requireRoomFor(limits);
        if (options.onFailure() == OnStoreFailure.LOCAL) {
            local.byKey.requireRoomFor(limits);
        }
    }

    @Override
    public long keys() {
        return local.byKey.size();
    }

    @Override
    public long evictions() {
        return local.byKey.losses();
    }
}
