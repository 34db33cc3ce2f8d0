package dev.ratelimit.spring.store.shared;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Result.Status;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.KeyCache;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One policy's permits that the store has granted ahead of need. A key has one lease at a time, of twice what it spent
 * from the last, so that only busy keys have any permits and few go unspent.
 */
final class Leases {

    static final Duration LIFE = Duration.ofMillis(250);

    final KeyCache<Entry> byKey;

    private final long largest;
    private final TimeSource time;
    private final Function<Call, CompletableFuture<List<Result>>> store;

    /** The leases that may still have permits to return. */
    private final Set<Lease> running = ConcurrentHashMap.newKeySet();

    Leases(long largest, HeapBound bound, TimeSource time, Function<Call, CompletableFuture<List<Result>>> store) {
        this.largest = largest;
        this.time = time;
        this.store = store;
        this.byKey = bound.newMinorCache(time, Entry::new);
    }

    /** Runs a call on one key, from its lease where it can. */
    CompletableFuture<List<Result>> execute(Call call) {
        if (call.size() == 1 && call.first() instanceof Acquire request && request.takes()) {
            return acquire(request);
        }
        List<Change> others = new ArrayList<>();
        for (Change change : call.changes()) {
            if (change instanceof Change.Settle settle && settle.grant().payer() instanceof Lease lease) {
                others.addAll(lease.settle(settle));
            } else {
                others.add(change);
            }
        }
        Call rest = new Call(others, call.acquires());
        return rest.size() == 0 ? CompletableFuture.completedFuture(List.of()) : store.apply(rest);
    }

    /** If the lease cannot pay, one thread renews it with its own call, and the others ask for their cost alone. */
    private CompletableFuture<List<Result>> acquire(Acquire request) {
        long now = time.epochNanos();
        Entry cached = byKey.peek(request.key());
        Lease old = cached == null ? null : cached.lease;
        if (old != null && old.spend(request, now)) {
            return CompletableFuture.completedFuture(List.of(old.grant(request, now)));
        }
        if (old != null && !old.ending.compareAndSet(false, true)) {
            return store.apply(Call.of(request));
        }
        long demand = old == null ? 0 : Math.max(old.isOver(now) ? 0 : request.cost(), old.spent());
        long wanted = Math.max(0, Math.min(2 * demand, largest - request.cost()));
        Call renewal = new Call(old == null ? List.of() : old.end(), List.of(request.with(request.keyspace(), wanted)));
        return store.apply(renewal).thenApply(results -> {
            Lease lease = new Lease(new TimedResult(results.get(0), time.epochNanos()));
            byKey.update(request.key(), (entry, later) -> entry.replace(old, lease));
            if (lease.size == 0) {
                return results;
            }
            running.add(lease);
            return List.of(
                    lease.grant(request, lease.seen.since()).with(results.get(0).notes()));
        });
    }

    /** Returns to the store what is left of the leases that have run out by a moment. */
    void expire(long now) {
        for (Lease lease : running) {
            if (lease.isOver(now) && lease.ending.compareAndSet(false, true)) {
                byKey.remove(lease.seen.result().request().key());
                lease.end().forEach(refund -> {
                    var unused = store.apply(Call.of(refund));
                });
            }
        }
    }

    /** Permits in hand. One of size 0 only notes that its key was just used. */
    private final class Lease {

        private static final long ENDED = Long.MIN_VALUE;

        private final TimedResult seen;
        private final long size;
        private final AtomicLong left;

        /** Set by the one thread that is to end it. */
        private final AtomicBoolean ending = new AtomicBoolean();

        Lease(TimedResult seen) {
            this.seen = seen;
            this.size = Math.max(
                    0, seen.result().permits() - seen.result().request().cost());
            this.left = new AtomicLong(size);
        }

        boolean isOver(long now) {
            return now - seen.since() >= LIFE.toNanos();
        }

        long spent() {
            return size - left.get();
        }

        boolean spend(Acquire request, long now) {
            if (isOver(now) || !seen.result().request().limits().equals(request.limits())) {
                return false;
            }
            for (long there = left.get(); there >= request.cost(); there = left.get()) {
                if (left.compareAndSet(there, there - request.cost())) {
                    return true;
                }
            }
            return false;
        }

        Result grant(Acquire request, long now) {
            return new Result(request, Status.GRANTED, seen.at(now, Math.max(0, left.get())), request.cost(), 0, this);
        }

        /** Takes a refund back while this lasts. Returns what is left for the store to do. */
        List<Change> settle(Change.Settle settle) {
            long refund = settle.grant().permits() - settle.permits();
            if (refund >= 0 && left.addAndGet(refund) >= 0) {
                return List.of();
            }
            Result asStoreMadeIt = settle.grant()
                    .with(seen.result().decision())
                    .paidBy(seen.result().payer());
            return List.of(new Change.Settle(asStoreMadeIt, settle.permits()));
        }

        /** Returns the refund of the unspent permits, if there are any. */
        List<Change> end() {
            running.remove(this);
            long unspent = left.getAndSet(ENDED);
            return unspent > 0
                    ? List.of(new Change.Settle(seen.result(), seen.result().permits() - unspent))
                    : List.of();
        }
    }

    static final class Entry implements KeyCache.Entry {

        private volatile @Nullable Lease lease;

        private Entry replace(@Nullable Lease old, Lease renewed) {
            lease = lease == null || lease == old ? renewed : lease;
            return this;
        }

        @Override
        public long mattersUntil() {
            Lease current = lease;
            return current == null ? Long.MIN_VALUE : current.seen.since() + LIFE.toNanos();
        }

        @Override
        public boolean isProtected(long now) {
            Lease current = lease;
            return current != null && current.left.get() > 0;
        }

        @Override
        public int bytes() {
            return TimedResult.BYTES;
        }
    }
}
