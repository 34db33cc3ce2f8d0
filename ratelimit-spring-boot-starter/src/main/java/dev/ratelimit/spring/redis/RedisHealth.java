package dev.ratelimit.spring.redis;

import org.jspecify.annotations.Nullable;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;

/** Reports an outage as a detail and stays up: every instance shares Redis, so all would leave service together. */
public final class RedisHealth implements HealthIndicator {

    private final RedisStatus status;

    /** Creates an indicator that says nothing until a policy uses Redis. */
    public RedisHealth(RedisStatus status) {
        this.status = status;
    }

    @Override
    public @Nullable Health health() {
        if (!status.inUse.isDone()) {
            return null;
        }
        String outage = status.outage;
        Health.Builder health = Health.up().withDetail("store", "redis").withDetail("degraded", outage != null);
        return (outage == null ? health : health.withDetail("cause", outage)).build();
    }
}
