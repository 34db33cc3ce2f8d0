package dev.ratelimit.benchmark;

import dev.ratelimit.Limit;
import dev.ratelimit.RateLimiter;
import io.github.bucket4j.Bucket;
import io.github.bucket4j.local.SynchronizationStrategy;
import io.github.resilience4j.ratelimiter.RateLimiterConfig;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** One limiter, called directly. */
@State(Scope.Benchmark)
public class CoreBenchmark {

    @Param("ratelimit")
    public String limiter;

    @Param(Plan.AMPLE)
    public String limit;

    private BooleanSupplier tryAcquire;

    @Setup
    public void create() {
        Limit first = Limit.parse(limit.split(",", -1)[0]);
        tryAcquire = switch (limiter) {
            case "ratelimit" -> RateLimiter.of(limit)::tryAcquire;
            case "clock" -> () -> System.nanoTime() != 0;
            case "clock and one atomic write" -> {
                AtomicLong word = new AtomicLong();
                yield () -> {
                    long now = System.nanoTime();
                    return word.compareAndSet(word.get(), now);
                };
            }
            case "Bucket4j", "Bucket4j synchronized" -> {
                Bucket bucket = Buckets.local(
                        Buckets.bandwidths(limit),
                        limiter.equals("Bucket4j")
                                ? SynchronizationStrategy.LOCK_FREE
                                : SynchronizationStrategy.SYNCHRONIZED);
                yield () -> bucket.tryConsume(1);
            }
            case "Resilience4j" ->
                io.github.resilience4j.ratelimiter.RateLimiter.of(
                        "benchmark",
                        RateLimiterConfig.custom()
                                .limitForPeriod((int) first.permits())
                                .limitRefreshPeriod(first.period())
                                .timeoutDuration(Duration.ZERO)
                                .build())::acquirePermission;
            case "Guava" ->
                com.google.common.util.concurrent.RateLimiter.create(
                        1e9 * first.permits() / first.period().toNanos())::tryAcquire;
            case "Failsafe" ->
                dev.failsafe.RateLimiter.burstyBuilder(first.permits(), first.period())
                        .build()::tryAcquirePermit;
            default -> throw new IllegalArgumentException(limiter);
        };
    }

    @Benchmark
    public boolean run(Outcomes outcomes) {
        return outcomes.check(tryAcquire.getAsBoolean());
    }
}
