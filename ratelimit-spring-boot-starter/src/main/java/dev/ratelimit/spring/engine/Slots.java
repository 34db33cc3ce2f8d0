package dev.ratelimit.spring.engine;

import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limit;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** One policy's calls in progress. Each holds a permit in a keyspace of their own, which is opened when first needed. */
final class Slots {
    final Lines lines = new Lines(Duration.ofMillis(10));

    /** Replaced when a test starts over, so that a slot from before cannot take it below zero. */
    volatile LongAdder inFlight = new LongAdder();

    private final PolicySpec spec;
    private volatile @Nullable Keyspace keyspace;

    Slots(PolicySpec spec) {
        this.spec = spec;
    }

    Keyspace keyspace() {
        Keyspace open = keyspace;
        return open != null ? open : open();
    }

    private synchronized Keyspace open() {
        Keyspace open =
                keyspace != null ? keyspace : spec.store().open(spec.options().forSlots());
        keyspace = open;
        return open;
    }

    /** Returns one decision for a call, from those on its rates and on its slot. */
    static Decision join(Decision rates, Decision slot, Limit limit) {
        List<Quota> quotas = new ArrayList<>(rates.quotas());
        if (!slot.quotas().isEmpty()) {
            long free = slot.remaining();
            long next = free > 0 ? 0 : slot.allowed() ? Result.NOMINAL_WAIT : slot.waitNanos();
            quotas.add(new Quota(limit, free, next, next == Decision.NEVER ? 0 : next));
        }
        boolean slotDecides = slot.allowed()
                ? rates.allowed() && rates.quotas().isEmpty()
                : rates.allowed() || slot.waitNanos() > rates.waitNanos();
        return (slotDecides ? slot : rates).with(List.copyOf(quotas));
    }
}
