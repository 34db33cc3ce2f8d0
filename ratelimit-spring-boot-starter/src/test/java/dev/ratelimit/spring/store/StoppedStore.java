package dev.ratelimit.spring.store;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.store.shared.Instances;
import java.time.Duration;
import java.time.Instant;

/** A store whose clock moves only when told. That time is far ahead of the real one. */
public abstract class StoppedStore implements AutoCloseable {

    public final ManualTimeSource time = new ManualTimeSource(Instant.parse("2090-01-01T00:00:00Z"));
    public final Instances instances = new Instances();

    static StoppedStore inMemory() {
        return new StoppedStore() {
            private final Store memory = instances.memory(time);

            @Override
            public Store store() {
                return memory;
            }
        };
    }

    public abstract Store store();

    public void advance(Duration step) {
        time.advance(step);
    }

    /** Advances so that the holds of {@link #store} stay. */
    public void advanceRenewing(Duration total) {
        advance(total);
    }

    /** Moves on to the next midnight in UTC, where all windows up to a day start. */
    public final void nextMidnight() {
        long day = Duration.ofDays(1).toNanos();
        advance(Duration.ofNanos(day - time.epochNanos() % day));
    }

    @Override
    public final void close() throws Exception {
        instances.close();
    }
}
