package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.Contexts;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AllocationTest {

    private static final Duration PAUSE = Duration.ofMillis(500);
    private static final int CALLS = 500;

    @ParameterizedTest
    @CsvSource({
        "limit=1000/s, true",
        "limit=10000/day, true",
        "limit=10000/day;ban-for=1h, true",
        "limit=10000/day;count-only=4xx, true",
        "limit=10/s leaky-bucket, true",
        "limit=10/s fixed-window, true",
        "limit=10/s sliding-window, true",
        "limit=10/s sliding-counter, true",
        "'limit=10/s, 10000/month', true",
        "limit=1/day, false",
        "limit=1/day;ban-for=1h, false"
    })
    void aKnownKeyAllocatesNothing(String settings, boolean allowed) {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        String[] properties =
                ("ratelimit.policies.api." + settings.replace(";", ";ratelimit.policies.api.")).split(";");
        Contexts.plain().withPropertyValues(properties).run(context -> {
            KeyedRateLimiter limiter = context.getBean(RateLimiters.class).policy("api");
            ManualTimeSource time = context.getBean(ManualTimeSource.class);
            limiter.tryAcquire("ann");
            long least = Long.MAX_VALUE;
            // The first round builds the state, and the JVM's own linking can fall into any one round.
            for (int round = 0; round < 5; round++) {
                long before = threads.getCurrentThreadAllocatedBytes();
                int admitted = 0;
                for (int call = 0; call < CALLS; call++) {
                    time.advance(PAUSE);
                    admitted += limiter.tryAcquire("ann") ? 1 : 0;
                }
                least = Math.min(least, threads.getCurrentThreadAllocatedBytes() - before);
                assertThat(admitted).isEqualTo(allowed ? CALLS : 0);
            }
            assertThat(least).isZero();
        });
    }
}
