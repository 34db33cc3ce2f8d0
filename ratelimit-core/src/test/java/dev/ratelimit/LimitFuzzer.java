package dev.ratelimit;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.charset.StandardCharsets;

/** Jazzer's target: any text is either refused in our own words, or gives limits that read back and work. */
public final class LimitFuzzer {

    private LimitFuzzer() {}

    public static void fuzzerTestOneInput(byte[] input) {
        Limits limits;
        try {
            limits = Client.limits(new String(input, StandardCharsets.UTF_8));
        } catch (IllegalArgumentException e) {
            assertTrue(e.getMessage().contains("' is not a valid limit: "), e::getMessage);
            assertTrue(e.getMessage().lines().count() == 1, e::getMessage);
            return;
        }
        assertEquals(limits, Client.limits(limits.toString()));
        for (Limit limit : limits.list()) {
            RateLimiter limiter = RateLimiter.of(new ManualTimeSource(Client.START), limit);
            assertEquals(limit.permits() > 0, limiter.tryAcquire(limit.burst()));
            assertTrue(limiter.decide(1).retryAfter().toNanos() > 0);
        }
    }
}
