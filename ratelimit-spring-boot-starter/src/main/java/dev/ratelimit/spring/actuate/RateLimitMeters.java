package dev.ratelimit.spring.actuate;

import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.Tier;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.shared.SharedStores;
import dev.ratelimit.spring.store.shared.StoreStatus;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.concurrent.TimeUnit;
import java.util.function.ToDoubleFunction;

/** Publishes the counts that policies keep anyway. No tag comes from a request, so the meters are fixed in number. */
final class RateLimitMeters implements MeterBinder {

    private final Policies policies;
    private final SharedStores stores;

    RateLimitMeters(Policies policies, SharedStores stores) {
        this.policies = policies;
        this.stores = stores;
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        policies.onEach(policy -> bind(policy, registry));
        stores.onEach(store -> bind(store.status(), Tags.of("store", store.type()), registry));
    }

    private static void bind(StoreStatus store, Tags tags, MeterRegistry registry) {
        Timer calls = Timer.builder("ratelimit.store.calls")
                .description("Round trips to the store, each of which may carry many decisions")
                .tags(tags)
                .register(registry);
        store.onCall(nanos -> calls.record(nanos, TimeUnit.NANOSECONDS));
        FunctionCounter.builder("ratelimit.store.failures", store, StoreStatus::failures)
                .description("Decisions, refunds and resets that had to do without the store")
                .tags(tags)
                .register(registry);
        Gauge.builder("ratelimit.store.degraded", store, status -> status.outage() == null ? 0 : 1)
                .description("1 while the store is out of reach and on-store-failure decides")
                .tags(tags)
                .register(registry);
    }

    private static void bind(Policy policy, MeterRegistry registry) {
        Tags tags = Tags.of("policy", policy.name());
        for (Tier tier : policy.countedTiers()) {
            requests(tier, Tier::allowed, tags.and("outcome", "allowed"), registry);
            requests(tier, Tier::rejected, tags.and("outcome", "rejected"), registry);
            requests(tier, Tier::shadowed, tags.and("outcome", "shadowed"), registry);
        }
        Gauge.builder("ratelimit.keys", policy.keyspace(), Keyspace::keys)
                .description("Keys held in memory")
                .tags(tags)
                .register(registry);
        Gauge.builder("ratelimit.in.flight", policy, Policy::inFlight)
                .description("Calls on this instance that hold a slot of a concurrent limit")
                .tags(tags)
                .register(registry);
        FunctionCounter.builder("ratelimit.evictions", policy.keyspace(), Keyspace::evictions)
                .description("Keys dropped from memory before they had recovered")
                .tags(tags)
                .register(registry);
        Timer waits = Timer.builder("ratelimit.wait")
                .description("Time that requests spent queued for a permit or a slot")
                .tags(tags)
                .register(registry);
        policy.onWait(nanos -> waits.record(nanos, TimeUnit.NANOSECONDS));
    }

    private static void requests(Tier tier, ToDoubleFunction<Tier> count, Tags tags, MeterRegistry registry) {
        FunctionCounter.builder("ratelimit.requests", tier, count)
                .description("Requests that a policy decided on")
                .tags(tags.and("tier", tier.name()))
                .register(registry);
    }
}
