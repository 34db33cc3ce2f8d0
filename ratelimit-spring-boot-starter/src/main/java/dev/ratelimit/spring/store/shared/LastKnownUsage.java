package dev.ratelimit.spring.store.shared;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.KeyCache;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The store's last word on one policy's recent keys. Their local counts start from it, or each outage, however short,
 * would hand out a new allowance.
 */
final class LastKnownUsage {

    final KeyCache<Slot> byKey;

    LastKnownUsage(HeapBound bound, TimeSource time) {
        byKey = bound.newMinorCache(time, Slot::new);
    }

    void note(TimedResult seen) {
        String key = seen.result().request().key();
        Slot slot = byKey.peek(key);
        if (slot != null) {
            slot.last = seen;
        } else {
            byKey.update(key, (fresh, now) -> fresh.last = seen);
        }
    }

    /** Spends a key's local permits down to what the store would have left, once. Other callers for the key wait. */
    void carryOver(String key, Keyspace local) {
        Slot slot = byKey.find(key);
        if (slot == null) {
            return;
        }
        synchronized (slot) {
            TimedResult seen = slot.last;
            if (seen != null) {
                spendDownTo(seen, key, local);
                slot.last = null;
            }
        }
    }

    private static void spendDownTo(TimedResult seen, String key, Keyspace local) {
        Limits limits = seen.result().request().limits();
        Decision here = Acquire.peek(local, key, limits, 0, 0).await().decision();
        for (int i = 0; i < here.quotas().size(); i++) {
            Limit limit = limits.list().get(i);
            long surplus = here.quotas().get(i).remaining() - left(seen, i, here.epochNanos());
            // Limits that share a period and an algorithm are told apart by rank, and one that is alone has rank 0.
            if (surplus > 0 && limit.algorithm() != Algorithm.LEAKY_BUCKET && limits.rank(i) == 0) {
                new Acquire(local, key, Intent.TAKE, Limits.of(limit), surplus, 0, 0, 0, 0).await();
            }
        }
    }

    /**
     * Estimates what a limit has left. A client that has waited as long as it was told to finds its cost. Held permits
     * count as unspent, as their outcome is not known.
     */
    private static long left(TimedResult seen, int index, long now) {
        Result result = seen.result();
        Quota then = result.decision().quotas().get(index);
        long elapsed = now - seen.since();
        if (elapsed >= then.resetNanos()) {
            return then.limit().burst();
        }
        long used = then.limit().burst() - then.remaining();
        boolean gradual = then.limit().algorithm() != Algorithm.FIXED_WINDOW;
        long recovered = gradual ? (long) ((double) used * (double) elapsed / (double) then.resetNanos()) : 0;
        boolean waitedOut =
                seen.isTimedRefusal() && elapsed >= result.decision().waitNanos();
        long promised = waitedOut ? result.request().cost() : elapsed >= then.nextNanos() ? 1 : 0;
        return Math.max(then.remaining() + result.held() + recovered, promised);
    }

    static final class Slot implements KeyCache.Entry {

        private volatile @Nullable TimedResult last;

        @Override
        public long mattersUntil() {
            return wholeAgainAt(quota -> true);
        }

        @Override
        public boolean isProtected(long now) {
            return wholeAgainAt(quota -> quota.remaining() <= quota.limit().burst() / 2) > now;
        }

        private long wholeAgainAt(Predicate<Quota> which) {
            TimedResult seen = last;
            long latest = Long.MIN_VALUE;
            for (int i = 0;
                    seen != null && i < seen.result().decision().quotas().size();
                    i++) {
                Quota quota = seen.result().decision().quotas().get(i);
                latest = which.test(quota) ? Math.max(latest, seen.since() + quota.resetNanos()) : latest;
            }
            return latest;
        }

        @Override
        public int bytes() {
            return TimedResult.BYTES;
        }
    }
}
