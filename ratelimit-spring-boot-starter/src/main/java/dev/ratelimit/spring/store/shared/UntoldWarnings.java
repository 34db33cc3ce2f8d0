package dev.ratelimit.spring.store.shared;

import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.KeyCache;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One policy's crossings of {@code warn-at} that came in answers that were too late. Each goes with its key's next
 * answer, unless the quota has recovered by then or any instance has reset the key.
 */
final class UntoldWarnings {

    private final KeyCache<Entry> byKey;

    UntoldWarnings(HeapBound bound, TimeSource time) {
        byKey = bound.newMinorCache(time, Entry::new);
    }

    /** Keeps the warning of a late answer, if it has one. */
    void keep(Result late) {
        if (late.notes().crossed()) {
            long lasts = late.decision()
                    .quotas()
                    .get(late.request().limits().longest())
                    .resetNanos();
            byKey.update(late.request().key(), (entry, now) -> {
                entry.payer = late.payer();
                entry.until = now + lasts;
                return entry;
            });
        }
    }

    /** Returns an answer with any warning that is still to be told. */
    Result addTo(Result result) {
        String key = result.request().key();
        boolean tells = result.request().warnAt() > 0
                && byKey.find(key) != null
                && byKey.update(key, (entry, now) -> entry.take(result.payer(), now));
        return tells ? result.with(result.notes().crossing()) : result;
    }

    private static final class Entry implements KeyCache.Entry {
        private @Nullable Object payer;
        private volatile long until = Long.MIN_VALUE;

        private boolean take(@Nullable Object present, long now) {
            boolean applies = now < until && Objects.equals(payer, present);
            until = Long.MIN_VALUE;
            return applies;
        }

        @Override
        public long mattersUntil() {
            return until;
        }

        @Override
        public boolean isProtected(long now) {
            return false;
        }

        @Override
        public int bytes() {
            return 0;
        }
    }
}
