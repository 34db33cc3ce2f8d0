package dev.ratelimit.spring.store.shared;

import dev.ratelimit.Decision;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Spending;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.KeyCache;
import org.jspecify.annotations.Nullable;

/**
 * The store's last word on one policy's recent keys. Their local counts start from it, or each outage, however short,
 * would hand out a new allowance.
 */
final class LastKnownUsage {

    final KeyCache<Entry> byKey;

    /**
     * One answer. Its own times are on this instance's clock.
     *
     * @param clockOffset by how much the store's clock was ahead
     * @param wholeAt when the key will have recovered
     * @param lowUntil when the limits that were at least half spent will have
     */
    record Known(Spending spending, @Nullable Object payer, long clockOffset, long wholeAt, long lowUntil) {
        /** Returns when its credit and its run of bans will have lapsed too. */
        long mattersUntil() {
            return Math.max(
                    wholeAt, spending.standsUntil() == 0 ? Long.MIN_VALUE : spending.standsUntil() - clockOffset);
        }
    }

    LastKnownUsage(HeapBound bound, TimeSource time) {
        byKey = bound.newMinorCache(time, Entry::new);
    }

    void note(Result result, Spending spending, long now) {
        Decision decision = result.decision();
        long wholeAt = Long.MIN_VALUE;
        long lowUntil = Long.MIN_VALUE;
        long queued = result.isGrant() ? decision.waitNanos() : 0;
        for (int i = 0; i < decision.quotas().size(); i++) {
            Decision.Quota quota = decision.quotas().get(i);
            long reset = now + queued + quota.resetNanos();
            wholeAt = Math.max(wholeAt, reset);
            lowUntil = quota.remaining() <= quota.limit().burst() / 2 ? Math.max(lowUntil, reset) : lowUntil;
        }
        Known known = new Known(spending, result.payer(), decision.epochNanos() - queued - now, wholeAt, lowUntil);
        String key = result.request().key();
        Entry cached = byKey.peek(key);
        if (cached != null && cached.bytes() >= bytesOf(known)) {
            cached.last = known;
        } else {
            byKey.update(key, (entry, later) -> entry.last = known);
        }
    }

    @Nullable
    Known of(String key) {
        Entry cached = byKey.find(key);
        return cached == null ? null : cached.last;
    }

    private static int bytesOf(@Nullable Known known) {
        return known == null
                ? 0
                : 144 + Journal.ENTRY_BYTES * known.spending.entries().size();
    }

    static final class Entry implements KeyCache.Entry {

        private volatile @Nullable Known last;

        @Override
        public long mattersUntil() {
            Known known = last;
            return known == null ? Long.MIN_VALUE : known.mattersUntil();
        }

        @Override
        public boolean isProtected(long now) {
            Known known = last;
            return known != null && known.lowUntil > now;
        }

        @Override
        public int bytes() {
            return bytesOf(last);
        }
    }
}
