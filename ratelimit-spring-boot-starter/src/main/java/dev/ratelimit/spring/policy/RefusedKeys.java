package dev.ratelimit.spring.policy;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.Decision;
import dev.ratelimit.spring.store.Fingerprint;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;

/**
 * The keys that one policy refused lately, in bounded memory. The cache evicts by frequency, so the most refused keys
 * outlast a flood of keys that are refused once. Admitted requests never come here.
 */
public final class RefusedKeys {

    private static final int CAPACITY = 2048;
    private static final long QUIET = TimeUnit.SECONDS.toNanos(1);
    private static final long SPAN = TimeUnit.MINUTES.toNanos(5);

    /** One in this many of a key's refusals tells the cache that it is popular. Telling it of each is slow. */
    private static final int SAMPLE = 16;

    private final Cache<String, Tally> tallies =
            Caffeine.newBuilder().executor(Runnable::run).maximumSize(CAPACITY).build();

    /**
     * A key that was refused in the last five to ten minutes.
     *
     * @param key the key, or its fingerprint if it is long
     * @param secret whether only its fingerprint may be shown
     * @param tier the tier of its last refusal
     */
    public record Entry(String key, boolean secret, Tier tier, long rejected) {}

    RefusedKeys() {}

    /** Records a refusal, and returns whether the key has just started being refused. */
    @SuppressWarnings("CheckReturnValue")
    boolean record(String key, boolean secret, Tier tier, long now, long wait) {
        String id = Fingerprint.ifLong(key);
        Tally tally = tallies.policy().getIfPresentQuietly(id);
        if (tally == null) {
            tally = tallies.get(id, unused -> new Tally(secret, tier, now));
        } else if (ThreadLocalRandom.current().nextInt(SAMPLE) == 0) {
            tallies.getIfPresent(id);
        }
        return tally.add(tier, now, wait);
    }

    /** Returns the keys refused lately, most refused first. */
    public List<Entry> recent(long now) {
        return tallies.asMap().entrySet().stream()
                .map(entry -> toEntry(entry, now))
                .filter(entry -> entry.rejected() > 0)
                .sorted(Comparator.comparingLong(Entry::rejected).reversed().thenComparing(Entry::key))
                .toList();
    }

    private static Entry toEntry(Map.Entry<String, Tally> entry, long now) {
        Tally tally = entry.getValue();
        return new Entry(entry.getKey(), tally.secret, tally.tier, tally.count(now));
    }

    void pardon(String key) {
        Tally tally = tallies.policy().getIfPresentQuietly(Fingerprint.ifLong(key));
        if (tally != null) {
            tally.refusedUntil.set(Long.MIN_VALUE);
        }
    }

    void clear() {
        tallies.invalidateAll();
    }

    private static final class Tally {

        final boolean secret;
        final AtomicLong refusedUntil = new AtomicLong(Long.MIN_VALUE);
        final LongAdder current = new LongAdder();
        volatile Tier tier;
        volatile long since;
        long previous;

        Tally(boolean secret, Tier tier, long now) {
            this.secret = secret;
            this.tier = tier;
            this.since = now;
        }

        boolean add(Tier refusedIn, long now, long wait) {
            if (now - since >= SPAN) {
                roll(now);
            }
            current.increment();
            if (tier != refusedIn) {
                tier = refusedIn;
            }
            long until = now + (wait == Decision.NEVER ? SPAN : Math.max(wait, QUIET));
            long seen = refusedUntil.get();
            // Skipping small steps keeps a flood on one key from writing here on every refusal.
            return until - QUIET / 100 > seen && refusedUntil.compareAndSet(seen, until) && now >= seen;
        }

        synchronized long count(long now) {
            roll(now);
            return previous + current.sum();
        }

        private synchronized void roll(long now) {
            long spans = (now - since) / SPAN;
            if (spans > 0) {
                long ended = current.sumThenReset();
                previous = spans == 1 ? ended : 0;
                since = now - (now - since) % SPAN;
            }
        }
    }
}
