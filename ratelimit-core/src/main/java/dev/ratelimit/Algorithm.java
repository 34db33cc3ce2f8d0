package dev.ratelimit;

import java.util.Locale;

/** How a {@link Limit} counts its permits over time. */
public enum Algorithm {
    /** Starts full and refills continuously. Holds the limit's burst. */
    TOKEN_BUCKET,
    /** Lets permits out evenly spaced, in arrival order. */
    LEAKY_BUCKET,
    /** Counts in windows aligned to the clock. Days and months follow the limit's zone. */
    FIXED_WINDOW,
    /** Exact: no span of one period ever holds more than the limit's permits. Memory grows with use. */
    SLIDING_WINDOW,
    /** This window's count plus the last one's, weighted by how much of it a period still covers. */
    SLIDING_COUNTER;

    /** Returns the name as it is written in a limit, such as {@code token-bucket}. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
