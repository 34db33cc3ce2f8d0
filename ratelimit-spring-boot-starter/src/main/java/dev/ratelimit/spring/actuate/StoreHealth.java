package dev.ratelimit.spring.actuate;

import dev.ratelimit.spring.store.shared.SharedStore;
import dev.ratelimit.spring.store.shared.SharedStores;
import java.util.List;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;

/** Reports an outage as a detail and stays up: every instance shares the store, so all would leave service together. */
final class StoreHealth implements HealthIndicator {

    private final SharedStores stores;

    StoreHealth(SharedStores stores) {
        this.stores = stores;
    }

    /** Says nothing until a policy uses a shared store. */
    @Override
    public @Nullable Health health() {
        List<SharedStore> all = stores.all();
        if (all.isEmpty()) {
            return null;
        }
        StringJoiner types = new StringJoiner(", ");
        StringJoiner causes = new StringJoiner("; ");
        long evictedKeys = 0;
        for (SharedStore store : all) {
            types.add(store.type());
            String outage = store.status().outage();
            if (outage != null) {
                causes.add(all.size() == 1 ? outage : store.type() + ": " + outage);
            }
            evictedKeys += store.status().evictedKeys();
        }
        boolean degraded = causes.length() > 0;
        Health.Builder health =
                Health.up().withDetail("store", types.toString()).withDetail("degraded", degraded);
        if (evictedKeys > 0) {
            health.withDetail("evictedKeys", evictedKeys)
                    .withDetail("warning", "The store evicts keys, and each evicted client gets a new allowance.");
        }
        return (degraded ? health.withDetail("cause", causes.toString()) : health).build();
    }
}
