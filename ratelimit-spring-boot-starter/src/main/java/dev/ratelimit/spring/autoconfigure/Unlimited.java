package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.KeyUsage;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.Reservation;
import dev.ratelimit.spring.engine.Tier;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;

/** What code gets while limiting is turned off. It allows everything and counts nothing. */
final class Unlimited implements RateLimiters, KeyedRateLimiter, Reservation {
    @Override
    public KeyedRateLimiter policy(String name) {
        return this;
    }

    @Override
    public Reservation reservation(String policy) {
        return this;
    }

    @Override
    public void resetAll() {}

    @Override
    public boolean tryAcquire(String key, long permits) {
        return true;
    }

    @Override
    public boolean tryAcquire(String key, long permits, Duration maxWait) {
        return true;
    }

    @Override
    public void acquire(String key, long permits) {}

    @Override
    public Decision decide(String key, long permits) {
        return Decision.UNLIMITED;
    }

    @Override
    public Reservation reserve(String key, long permits) {
        return this;
    }

    @Override
    public Reservation reserve(String key, long permits, Duration maxWait) {
        return this;
    }

    @Override
    public CompletionStage<Reservation> reserveAsync(String key, long permits, Duration maxWait) {
        return CompletableFuture.completedFuture(this);
    }

    @Override
    public void charge(String key, long permits) {}

    @Override
    public void grant(String key, long permits) {}

    @Override
    public void block(String key, Duration duration) {}

    @Override
    public KeyUsage usage(String key) {
        return new KeyUsage(Tier.DEFAULT, true, List.of());
    }

    @Override
    public void reset(String key) {}

    @Override
    public void settle(long permits) {}

    @Override
    public void close() {}
}
