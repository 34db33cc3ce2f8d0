package dev.ratelimit.spring.engine;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.KeyCache;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The keys that one policy refused lately, within the heap bound. Admitted requests never come here. A key that is
 * refused more than once outlasts any flood of keys that are refused once.
 */
public final class RefusedKeys {

    private static final long QUIET = TimeUnit.SECONDS.toNanos(1);
    private static final long SPAN = TimeUnit.MINUTES.toNanos(5);
    private static final Comparator<Entry> MOST_REFUSED_FIRST =
            Comparator.comparingLong(Entry::rejected).reversed().thenComparing(Entry::key);

    private final KeyCache<Tally> tallies;
    private final TimeSource time;

    /**
     * A key, and its refusals of the last five to ten minutes.
     *
     * @param key the key, or its fingerprint if it is long
     * @param secret whether only its fingerprint may be shown
     * @param tier the tier of its last refusal
     */
    public record Entry(String key, boolean secret, Tier tier, long rejected) {

        /** Returns the key as it may appear in a response or a log. */
        public String shown() {
            return secret ? Fingerprint.of(key) : key;
        }
    }

    RefusedKeys(HeapBound bound, TimeSource time, Tier byDefault) {
        this.tallies = bound.newMinorCache(time, () -> new Tally(byDefault, time.epochNanos()));
        this.time = time;
    }

    /** Records a refusal, and returns whether it is a real one with which the key starts being refused. */
    boolean record(String key, boolean secret, Tier tier, long now, long wait, boolean real) {
        String id = Fingerprint.ifLong(key);
        Tally known = tallies.peek(id);
        Tally tally = known != null
                ? known.add(secret, tier, now)
                : tallies.update(id, (first, later) -> first.add(secret, tier, later));
        return real && tally.starts(tier.limits(), now, wait);
    }

    /** Returns the keys refused most lately, most refused first. */
    List<Entry> top(int count) {
        TreeSet<Entry> top = new TreeSet<>(MOST_REFUSED_FIRST);
        recent(tallies.entries()).forEach(entry -> {
            if (top.add(entry) && top.size() > count) {
                top.pollLast();
            }
        });
        return List.copyOf(top);
    }

    /** Returns a key that was refused lately, given the key or its fingerprint. */
    Optional<Entry> find(String keyOrFingerprint) {
        String id = Fingerprint.ifLong(keyOrFingerprint);
        return recent(
                        Fingerprint.is(keyOrFingerprint)
                                ? tallies.entries()
                                        .filter(entry ->
                                                Fingerprint.of(entry.getKey()).equals(id))
                                : Stream.ofNullable(tallies.find(id)).map(tally -> Map.entry(id, tally)))
                .findAny();
    }

    private Stream<Entry> recent(Stream<Map.Entry<String, Tally>> candidates) {
        long now = time.epochNanos();
        return candidates
                .map(each -> each.getValue().toEntry(each.getKey(), now))
                .filter(entry -> entry.rejected() > 0);
    }

    /** Makes a key's next refusal count as a start. */
    void rearm(String key) {
        Tally tally = tallies.find(Fingerprint.ifLong(key));
        if (tally != null) {
            tally.silence = null;
        }
    }

    void rearmAll() {
        tallies.entries().forEach(entry -> entry.getValue().silence = null);
    }

    void clear() {
        tallies.clear();
    }

    /**
     * How long further refusals of one kind start nothing, linked to those of other kinds.
     *
     * @param kind the limits that refused, or {@link Limits#NONE} for a cost that never fits
     */
    private record Silence(
            Limits kind, AtomicLong until, @Nullable Silence next) {}

    private static final class Tally implements KeyCache.Entry {

        private final LongAdder current = new LongAdder();
        private volatile long previous;
        private volatile long since;
        private volatile boolean secret;
        private volatile Tier tier;
        private volatile @Nullable Silence silence;

        Tally(Tier tier, long now) {
            this.tier = tier;
            this.since = now;
        }

        Tally add(boolean mayBeSecret, Tier refusedIn, long now) {
            roll(now);
            current.increment();
            // Writing only what has changed keeps a flood on one key from contending here.
            if (mayBeSecret && !secret) {
                secret = true;
            }
            if (tier != refusedIn) {
                tier = refusedIn;
            }
            return this;
        }

        boolean starts(Limits limits, long now, long wait) {
            long until = now + (wait == Decision.NEVER ? SPAN : Math.max(wait, QUIET));
            AtomicLong silentUntil = silenceOf(wait == Decision.NEVER ? Limits.NONE : limits);
            long seen = silentUntil.get();
            return until - QUIET / 100 > seen && silentUntil.compareAndSet(seen, until) && now >= seen;
        }

        @SuppressWarnings("ReferenceEquality") // It is a compare-and-set.
        private AtomicLong silenceOf(Limits kind) {
            Silence first = silence;
            for (Silence each = first; each != null; each = each.next) {
                if (each.kind.equals(kind)) {
                    return each.until;
                }
            }
            synchronized (this) {
                if (silence == first) {
                    silence = new Silence(kind, new AtomicLong(Long.MIN_VALUE), first);
                }
            }
            return silenceOf(kind);
        }

        RefusedKeys.Entry toEntry(String key, long now) {
            return new RefusedKeys.Entry(key, secret, tier, count(now));
        }

        private long count(long now) {
            roll(now);
            return previous + current.sum();
        }

        private void roll(long now) {
            if (now - since < SPAN) {
                return;
            }
            synchronized (this) {
                long spans = (now - since) / SPAN;
                if (spans > 0) {
                    long ended = current.sumThenReset();
                    previous = spans == 1 ? ended : 0;
                    since = now - (now - since) % SPAN;
                }
            }
        }

        @Override
        public long mattersUntil() {
            long until = since + (current.sum() > 0 ? 2 : previous > 0 ? 1 : 0) * SPAN;
            for (Silence each = silence; each != null; each = each.next) {
                until = Math.max(until, each.until.get());
            }
            return until;
        }

        @Override
        public boolean isProtected(long now) {
            return count(now) > 1;
        }

        @Override
        public int bytes() {
            return 96;
        }
    }
}
