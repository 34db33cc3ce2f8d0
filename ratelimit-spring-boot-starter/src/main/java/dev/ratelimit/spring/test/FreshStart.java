package dev.ratelimit.spring.test;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Takes a cached test context back to how it started. */
final class FreshStart {

    private final @Nullable Policies policies;
    private final TimeSource time;
    private final long startedAt;

    /** There are no policies where {@code ratelimit.enabled} is false. */
    FreshStart(@Nullable Policies policies, TimeSource time) {
        this.policies = policies;
        this.time = time;
        this.startedAt = time.epochNanos();
    }

    void run() {
        if (policies != null) {
            policies.all().forEach(Policy::startOver);
        }
        // Windows are aligned to the clock, so where one test left it would decide when the next one's window ends.
        if (time instanceof ManualTimeSource manual) {
            manual.advance(Duration.ofNanos(startedAt - manual.epochNanos()));
        }
    }
}
