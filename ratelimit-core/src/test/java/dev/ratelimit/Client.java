package dev.ratelimit;

import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;

/** One {@link Usage} on a manual clock, with limits given as text. */
final class Client {

    /** A midnight, so that every window up to a day starts here. */
    static final Instant START = Instant.parse("2026-01-05T00:00:00Z");

    final ManualTimeSource time = new ManualTimeSource(START);
    final Usage usage = new Usage();

    static Limits limits(String text) {
        return Limits.parse(text, Algorithm.TOKEN_BUCKET, ZoneOffset.UTC);
    }

    long now() {
        return time.epochNanos();
    }

    void advanceMillis(long millis) {
        time.advance(Duration.ofMillis(millis));
    }

    Decision take(String limits, long cost) {
        return queue(limits, cost, Duration.ZERO);
    }

    Decision queue(String limits, long cost, Duration maxWait) {
        return usage.take(limits(limits), cost, maxWait.toNanos(), now(), time);
    }

    void giveBack(String limits, long cost, Decision granted) {
        usage.refund(limits(limits), cost, cost, granted, now());
    }

    long remaining(String limits) {
        return usage.look(limits(limits), 0, 0, now()).remaining();
    }
}
