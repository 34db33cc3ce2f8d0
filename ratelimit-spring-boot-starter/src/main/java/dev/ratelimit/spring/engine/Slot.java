package dev.ratelimit.spring.engine;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Acquire.Intent;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import java.util.Objects;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** One call's claim on a concurrent limit. It can be freed from any thread. */
final class Slot {
    private final Slots slots;
    private final String key;
    private final Limits limits;
    private @Nullable Result result;

    /** The gauge that counts this, for as long as it is held. */
    private @Nullable LongAdder countedIn;

    Slot(Slots slots, String key, Limits limits) {
        this.slots = slots;
        this.key = key;
        this.limits = limits;
    }

    Acquire request(Intent intent, long hold) {
        Keyspace keys = slots.keyspace();
        return Acquire.slot(keys, keys.id(key), intent, limits, hold);
    }

    synchronized void accept(Result latest) {
        result = latest;
        if (latest.isGrant()) {
            countedIn = slots.inFlight;
            countedIn.increment();
        }
    }

    synchronized Result result() {
        return Objects.requireNonNull(result);
    }

    synchronized boolean is(Result.Status status) {
        return result != null && result.status() == status;
    }

    synchronized boolean isHeld() {
        return countedIn != null;
    }

    Decision join(Decision rates) {
        return Slots.join(rates, result().decision(), Objects.requireNonNull(limits.concurrent()));
    }

    /** Frees it, if it is held. */
    synchronized void free(Settlement into) {
        if (countedIn != null) {
            countedIn.decrement();
            countedIn = null;
            into.add(new Change.Settle(result(), 0), later -> slots.lines.callNext(key));
        }
    }
}
