package dev.ratelimit.spring.support;

import static org.awaitility.Awaitility.await;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.TimeSource;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;

/** A stopped clock whose sleepers wake only when it is moved, so that a queue can be inspected at leisure. */
public final class GatedTime implements TimeSource {

    private final ManualTimeSource time = new ManualTimeSource(Instant.parse("2027-01-01T00:00:00Z"));
    private final List<Thread> sleepers = new CopyOnWriteArrayList<>();

    /** Blocks until a condition holds, and fails if it does not within a minute. */
    public static void until(Callable<Boolean> condition) {
        await().atMost(Duration.ofMinutes(1)).pollInterval(Duration.ofMillis(2)).until(condition);
    }

    @Override
    public long epochNanos() {
        return time.epochNanos();
    }

    @Override
    public synchronized void sleepUntil(long epochNanos) throws InterruptedException {
        sleepers.add(Thread.currentThread());
        try {
            while (epochNanos() < epochNanos) {
                wait();
            }
        } finally {
            sleepers.remove(Thread.currentThread());
        }
    }

    public synchronized void advance(Duration duration) {
        time.advance(duration);
        notifyAll();
    }

    /** Returns the sleeping threads, once there are exactly this many. */
    public List<Thread> awaitSleepers(int count) {
        until(() -> sleepers.size() == count);
        return List.copyOf(sleepers);
    }
}
