package dev.ratelimit.spring.redis;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.concurrent.TimeUnit;

/** The store's meters, which appear once a policy uses Redis. */
public final class RedisMeters implements MeterBinder {

    private static final Tags TAGS = Tags.of("store", "redis");

    private final RedisStatus status;

    /** Creates the meters. */
    public RedisMeters(RedisStatus status) {
        this.status = status;
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        var unused = status.inUse.thenRun(() -> register(registry));
    }

    private void register(MeterRegistry registry) {
        Timer calls = Timer.builder("ratelimit.store.calls")
                .description("Round trips to the store, each of which may carry many decisions")
                .tags(TAGS)
                .register(registry);
        status.callListeners.add(nanos -> calls.record(nanos, TimeUnit.NANOSECONDS));
        FunctionCounter.builder("ratelimit.store.failures", status, watched -> watched.failures.doubleValue())
                .description("Decisions, refunds and resets that had to do without the store")
                .tags(TAGS)
                .register(registry);
        Gauge.builder("ratelimit.store.degraded", status, watched -> watched.isDegraded() ? 1 : 0)
                .description("1 while the store is out of reach and on-store-failure decides")
                .tags(TAGS)
                .register(registry);
    }
}
