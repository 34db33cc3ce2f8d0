package dev.ratelimit.spring.store.shared;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.KeyState;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Spending;
import dev.ratelimit.spring.store.memory.KeyCache;
import java.util.List;
import java.util.Objects;
import java.util.function.IntToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * One key while the store is out of reach: its count, which goes on from the store's last answer, and what the store is
 * owed. It counts on the store's clock, so that its windows are the store's. Its lock guards the backlog too.
 */
final class LocalKey implements KeyCache.Entry {

    final Backlog backlog = new Backlog();

    private @Nullable Count count;
    private LastKnownUsage.@Nullable Known basis;
    private long clockOffset;

    private static final class Count extends KeyState {

        private long estimatedUntil;

        void replay(Spending spending, long now) {
            add(spending.withoutRefunds(), now);
            for (Spending.Entry entry : spending.exact() ? List.<Spending.Entry>of() : spending.entries()) {
                Limit limit = spending.limits().list().get(entry.limit());
                if (limit.algorithm() == Algorithm.SLIDING_WINDOW) {
                    estimatedUntil =
                            Math.max(estimatedUntil, entry.at() + limit.period().toNanos());
                }
            }
        }

        @Override
        protected boolean mayBan(long now) {
            return now >= estimatedUntil;
        }

        long banEnd() {
            return bannedUntil();
        }

        int bansInARow() {
            return bans();
        }
    }

    /** Returns whether a grant was made here, and is unknown to the store. */
    static boolean hasGranted(Result grant) {
        return grant.payer() instanceof Count;
    }

    /** Starts the count anew if there is none, or if the store has answered since. */
    @SuppressWarnings("ReferenceEquality") // Each answer is one object.
    void goOnFrom(LastKnownUsage.@Nullable Known known, long storeClockOffset, long localNow) {
        if (count == null || (known != null && known != basis)) {
            Count fresh = new Count();
            clockOffset = known == null ? storeClockOffset : known.clockOffset();
            if (known != null) {
                fresh.replay(known.spending(), localNow + clockOffset);
            }
            backlog.unconfirmed().forEach(spending -> fresh.replay(spending, localNow + clockOffset));
            count = fresh;
            basis = known;
        }
    }

    void count(Spending spending, long localNow) {
        Objects.requireNonNull(count).replay(spending, localNow + clockOffset);
    }

    void oweStanding(Spending spending, long localNow) {
        backlog.addStanding(spending, localNow + clockOffset);
    }

    /** Returns what the next call for the key has to carry. */
    List<Change> takeOwed(Keyspace keyspace, String key) {
        var from = basis == null ? null : new Change.Charge.Basis(basis.payer(), basis.wholeAt() + clockOffset);
        // A block has no limits, and rests on no count.
        return backlog.take(spending -> Change.Charge.of(
                keyspace, key, spending, clockOffset, spending.limits().isUnlimited() ? null : from));
    }

    /** Drops the count if the store has heard all, as it would only go stale. */
    void endIfDelivered() {
        if (backlog.isEmpty()) {
            count = null;
            basis = null;
        }
    }

    /** Decides beside this instance's own holds. The store is owed only a ban, until {@link #owe} adds the permits. */
    Result acquire(Acquire request, long held, long localNow) {
        Count state = Objects.requireNonNull(count);
        long now = localNow + clockOffset;
        long bannedUntil = state.banEnd();
        state.setHeld(held);
        Result result = state.acquire(request, now, () -> now);
        if (state.banEnd() != bannedUntil) {
            backlog.ban(request.limits(), state.banEnd(), state.bansInARow());
        }
        return result;
    }

    /** Settles a grant in the count, wherever it was made. */
    void settle(Change.Settle settle, long localNow) {
        Count state = Objects.requireNonNull(count);
        state.settle(new Change.Settle(settle.grant().paidBy(state), settle.permits()), localNow + clockOffset);
    }

    /**
     * Notes permits of a grant that the count has and the store lacks, or the other way round.
     *
     * @param permits for the limit at each position
     * @param localAt when they were charged, or null if they belong to the moment of the grant
     */
    void owe(Result grant, IntToLongFunction permits, @Nullable Long localAt, long localNow) {
        Limits limits = grant.request().limits();
        long now = localNow + clockOffset;
        List<Decision.Quota> quotas =
                Objects.requireNonNull(count).look(limits, 0, 0, now).quotas();
        for (int i = 0; i < quotas.size(); i++) {
            long owed = permits.applyAsLong(i);
            if (owed != 0) {
                long at = localAt == null || owed < 0 ? grant.decision().epochNanos() : localAt + clockOffset;
                backlog.add(limits, i, owed, at, now + quotas.get(i).resetNanos());
            }
        }
    }

    @Override
    public synchronized long mattersUntil() {
        long freshAt = count == null ? Long.MIN_VALUE : count.mattersWithoutHoldsUntil();
        return !backlog.lapses() ? Long.MAX_VALUE : freshAt <= 0 ? Long.MIN_VALUE : freshAt - clockOffset;
    }

    @Override
    public synchronized boolean isProtected(long now) {
        return !backlog.lapses() || (count != null && count.isProtected(now + clockOffset));
    }

    @Override
    public synchronized int bytes() {
        return backlog.bytes() + (count == null ? 0 : 96 + count.bytes());
    }
}
