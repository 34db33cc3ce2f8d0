package dev.ratelimit.benchmark;

import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.LimitResolver;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.Reservation;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;

/** How a benchmark calls the policy {@code api}. */
public enum Use {
    TRY_ACQUIRE,
    /** The same, with limits that a resolver gives as text. */
    RESOLVE,
    /** The same, where each of 10,000 keys has a limit of its own. */
    RESOLVE_DISTINCT,
    /** Reserves, settles at another cost, and closes. */
    RESERVE,
    /** The same, while 5,000 other calls of the first key are in progress. */
    RESERVE_IN_CROWD;

    static class Resolver {
        @Bean
        LimitResolver plans() {
            return (policy, key) -> Plan.AMPLE;
        }
    }

    static class DistinctResolver {
        @Bean
        LimitResolver plans() {
            Map<String, String> limits = new HashMap<>();
            for (String key : KeyStream.named(10_000)) {
                limits.put(key, (1_000_000_000 - limits.size()) + "/s");
            }
            return (policy, key) -> limits.get(key);
        }
    }

    List<Class<?>> beans() {
        return switch (this) {
            case RESOLVE -> List.of(Resolver.class);
            case RESOLVE_DISTINCT -> List.of(DistinctResolver.class);
            default -> List.of();
        };
    }

    Predicate<String> of(ConfigurableApplicationContext app, String firstKey) {
        KeyedRateLimiter limiter = app.getBean(RateLimiters.class).policy("api");
        for (int i = 0; this == RESERVE_IN_CROWD && i < 5000; i++) {
            limiter.reserve(firstKey, 1);
        }
        if (!beans().isEmpty() && !limiter.usage("user-1").tier().equals("custom")) {
            throw new IllegalStateException("The resolver's limits do not apply");
        }
        if (this != RESERVE && this != RESERVE_IN_CROWD) {
            return limiter::tryAcquire;
        }
        return key -> {
            try (Reservation call = limiter.reserve(key, 1)) {
                call.settle(2);
                return true;
            }
        };
    }
}
