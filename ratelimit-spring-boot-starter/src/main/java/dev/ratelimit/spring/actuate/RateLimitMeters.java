package dev.ratelimit.spring.actuate;

import dev.ratelimit.spring.policy.Policies;
import dev.ratelimit.spring.policy.Policy;
import dev.ratelimit.spring.policy.Tier;
import dev.ratelimit.spring.store.Budgets;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.concurrent.TimeUnit;
import java.util.function.ToDoubleFunction;

/** Publishes the counts that policies keep anyway. No tag comes from a request, so the meters are fixed in number. */
public final class RateLimitMeters implements MeterBinder {

    private final Policies policies;

    /** Creates the meters of every policy, present and future. */
    public RateLimitMeters(Policies policies) {
        this.policies = policies;
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        policies.forEach(policy -> bind(policy, registry));
    }

    private static void bind(Policy policy, MeterRegistry registry) {
        Tags tags = Tags.of("policy", policy.name());
        for (Tier tier : policy.spec().tiers()) {
            requests(tier, Tier::allowed, tags.and("outcome", "allowed"), registry);
            requests(tier, Tier::rejected, tags.and("outcome", "rejected"), registry);
            requests(tier, Tier::shadowed, tags.and("outcome", "shadowed"), registry);
        }
        Gauge.builder("ratelimit.keys", policy.budgets(), Budgets::keys)
                .description("Keys held in memory")
                .tags(tags)
                .register(registry);
        FunctionCounter.builder("ratelimit.evictions", policy.budgets(), Budgets::evictions)
                .description("Keys dropped from memory before they had recovered")
                .tags(tags)
                .register(registry);
        Timer waits = Timer.builder("ratelimit.wait")
                .description("Time that requests spent queued for a permit")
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
