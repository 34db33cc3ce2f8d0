package dev.ratelimit;

import java.time.Instant;
import java.time.temporal.ChronoUnit;

/** The monotonic clock, anchored to the epoch once so that later wall-clock corrections hand out no permits. */
enum SystemTime implements TimeSource {
    INSTANCE;

    @SuppressWarnings("TimeInStaticInitializer")
    private static final long ANCHOR = ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now()) - System.nanoTime();

    @Override
    public long epochNanos() {
        return ANCHOR + System.nanoTime();
    }
}
