package dev.ratelimit.spring.store.serialized;

import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.shared.SharedStore;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;

/** The holds of one key. Each lapses unless its instance renews it. */
final class StoredHolds {

    private record Hold(long permits, long expiresAt) {}

    private final Map<Long, Hold> byId = new LinkedHashMap<>();
    private long permits;

    long permits() {
        return permits;
    }

    /** Adds the hold of a grant, or renews it. */
    void put(Result grant, long now) {
        put(grant.request().hold(), new Hold(grant.permits(), now + SharedStore.HOLD_LIFE.toNanos()));
    }

    private void put(long id, Hold hold) {
        Hold old = byId.put(id, hold);
        permits += hold.permits - (old == null ? 0 : old.permits);
    }

    /** Returns false if the grant has no hold, or it has lapsed. */
    boolean remove(Result grant) {
        Hold hold = byId.remove(grant.request().hold());
        permits -= hold == null ? 0 : hold.permits;
        return hold != null;
    }

    /** Returns when the last will have lapsed. */
    long mattersUntil() {
        long latest = Long.MIN_VALUE;
        for (Hold hold : byId.values()) {
            latest = Math.max(latest, hold.expiresAt);
        }
        return latest;
    }

    void write(LongConsumer out) {
        out.accept(byId.size());
        byId.forEach((id, hold) -> {
            out.accept(id);
            out.accept(hold.permits);
            out.accept(hold.expiresAt);
        });
    }

    /** Adds those that were written and have not lapsed, and moves their times by so much. */
    void read(LongSupplier in, long shift, long now) {
        for (long left = in.getAsLong(); left > 0; left--) {
            long id = in.getAsLong();
            Hold hold = new Hold(in.getAsLong(), in.getAsLong() + shift);
            if (hold.expiresAt > now) {
                put(id, hold);
            }
        }
    }
}
