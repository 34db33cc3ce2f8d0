package dev.ratelimit;

import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.concurrent.atomic.AtomicLong;

/** A clock that moves only when told to, for tests. Safe to share between threads. */
public final class ManualTimeSource implements TimeSource {

    private final AtomicLong epochNanos;

    /** Creates a clock that stands at {@code start}, which must not be before 1970. */
    public ManualTimeSource(Instant start) {
        if (start.isBefore(Instant.EPOCH)) {
            throw new IllegalArgumentException("The clock must not start before 1970, but was set to " + start);
        }
        epochNanos = new AtomicLong(ChronoUnit.NANOS.between(Instant.EPOCH, start));
    }

    /** Moves the clock forward, or back if {@code duration} is negative. */
    public void advance(Duration duration) {
        epochNanos.accumulateAndGet(duration.toNanos(), Math::addExact);
    }

    @Override
    public long epochNanos() {
        return epochNanos.get();
    }
}
