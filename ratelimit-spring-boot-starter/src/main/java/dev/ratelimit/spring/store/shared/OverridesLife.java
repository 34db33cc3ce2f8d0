package dev.ratelimit.spring.store.shared;

import java.time.Duration;

/** How long a store keeps the live changes. Each instance that follows them renews that once a day. */
public final class OverridesLife {

    /** They outlive the last instance that follows them by this long. */
    public static final Duration LENGTH = Duration.ofDays(30);

    private static final long RENEWAL = Duration.ofDays(1).toNanos();

    private volatile long renewAt = Long.MIN_VALUE;

    /** Creates a life whose first renewal is due. */
    public OverridesLife() {}

    /** Returns whether a renewal is due, and takes it for done. */
    public boolean takeRenewal(long now) {
        boolean isDue = now >= renewAt;
        if (isDue) {
            renewAt = now + RENEWAL;
        }
        return isDue;
    }
}
