package dev.ratelimit.spring.store;

import dev.ratelimit.TimeSource;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** Keeps usage in this instance, in one cache per policy, so that a flood against one leaves the others alone. */
public final class MemoryStore implements Store, AutoCloseable {

    private final TimeSource time;
    private final long heapBytes;
    private final List<Accounts> caches = new CopyOnWriteArrayList<>();
    private final AtomicInteger sharingTheHeap = new AtomicInteger();
    private final ThreadPoolTaskScheduler janitor = new ThreadPoolTaskScheduler();

    /** Creates a store whose policies without {@code max-keys} together fit in {@code heapBytes}. */
    public MemoryStore(TimeSource time, long heapBytes) {
        this.time = time;
        this.heapBytes = heapBytes;
        janitor.setThreadNamePrefix("ratelimit-janitor-");
        janitor.setDaemon(true);
        janitor.setAwaitTerminationSeconds(1);
        janitor.initialize();
        var unused = janitor.scheduleWithFixedDelay(this::tidy, Duration.ofSeconds(1));
    }

    @Override
    public Budgets open(Terms terms) {
        if (terms.maxKeys() == 0) {
            sharingTheHeap.incrementAndGet();
        }
        Accounts accounts = new Accounts(terms, time, heapShare());
        caches.add(accounts);
        return new MemoryBudgets(terms, time, accounts);
    }

    /** Expires keys while no traffic does. */
    void tidy() {
        caches.forEach(accounts -> accounts.tidy(heapShare()));
    }

    private long heapShare() {
        return heapBytes / Math.max(1, sharingTheHeap.get());
    }

    @Override
    public void close() {
        janitor.shutdown();
    }
}
