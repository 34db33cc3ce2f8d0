package dev.ratelimit.spring.policy;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.store.Fingerprint;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The keys that one policy refused lately, in bounded memory. Admitted requests never come here.
 *
 * <p>A key's hash picks one of a fixed number of small groups, and a newcomer to a full group replaces its least refused
 * key. So no flood of rarely refused keys, however long, displaces a key that is refused more often. A cache cannot
 * promise that, as it only estimates frequencies.
 */
public final class RefusedKeys {

    private static final int GROUP_BITS = 8;
    private static final int GROUP_SIZE = 8;
    private static final int GOLDEN_RATIO = 0x9E3779B9;
    private static final long QUIET = TimeUnit.SECONDS.toNanos(1);
    private static final long SPAN = TimeUnit.MINUTES.toNanos(5);

    private final Group[] groups =
            Stream.generate(Group::new).limit(1 << GROUP_BITS).toArray(Group[]::new);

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

    RefusedKeys() {}

    /** Records a refusal, and returns whether it is a real one with which the key starts being refused. */
    boolean record(String key, boolean secret, Tier tier, long now, long wait, boolean real) {
        String id = Fingerprint.ifLong(key);
        Group group = groupOf(id);
        Tally tally = group.find(id);
        if (tally == null) {
            tally = group.add(new Tally(id, secret, tier, now), now);
        }
        tally.add(secret, tier, now);
        return real && tally.starts(now, wait);
    }

    /** Returns the keys refused lately, most refused first. */
    public List<Entry> recent(long now) {
        return tallies()
                .map(tally -> new Entry(tally.key, tally.secret, tally.tier, tally.count(now)))
                .filter(entry -> entry.rejected() > 0)
                .sorted(Comparator.comparingLong(Entry::rejected).reversed().thenComparing(Entry::key))
                .toList();
    }

    /** Makes a key's next refusal count as a start. */
    void pardon(String key) {
        String id = Fingerprint.ifLong(key);
        Tally tally = groupOf(id).find(id);
        if (tally != null) {
            tally.pardon();
        }
    }

    void pardonAll() {
        tallies().forEach(Tally::pardon);
    }

    void clear() {
        Arrays.stream(groups).forEach(Group::clear);
    }

    private Stream<Tally> tallies() {
        return Arrays.stream(groups).flatMap(group -> Arrays.stream(group.members));
    }

    private Group groupOf(String id) {
        return groups[(id.hashCode() * GOLDEN_RATIO) >>> (Integer.SIZE - GROUP_BITS)];
    }

    private static final class Group {

        private static final Tally[] EMPTY = {};

        /** Oldest first, and replaced on each change, so that finding a key takes no lock. */
        volatile Tally[] members = EMPTY;

        @Nullable
        Tally find(String key) {
            for (Tally tally : members) {
                if (tally.key.hashCode() == key.hashCode() && tally.key.equals(key)) {
                    return tally;
                }
            }
            return null;
        }

        synchronized Tally add(Tally newcomer, long now) {
            Tally present = find(newcomer.key);
            if (present != null) {
                return present;
            }
            List<Tally> next = new ArrayList<>(Arrays.asList(members));
            if (next.size() == GROUP_SIZE) {
                next.remove(Collections.min(next, Comparator.comparingLong(tally -> tally.count(now))));
            }
            next.add(newcomer);
            members = next.toArray(EMPTY);
            return newcomer;
        }

        synchronized void clear() {
            members = EMPTY;
        }
    }

    private static final class Tally {

        final String key;
        volatile boolean secret;
        volatile Tier tier;

        private final AtomicLong refusedUntil = new AtomicLong(Long.MIN_VALUE);
        private final LongAdder current = new LongAdder();
        private volatile long previous;
        private volatile long since;

        Tally(String key, boolean secret, Tier tier, long now) {
            this.key = key;
            this.secret = secret;
            this.tier = tier;
            this.since = now;
        }

        void add(boolean mayBeSecret, Tier refusedIn, long now) {
            roll(now);
            current.increment();
            if (mayBeSecret && !secret) {
                secret = true;
            }
            if (tier != refusedIn) {
                tier = refusedIn;
            }
        }

        boolean starts(long now, long wait) {
            long until = now + (wait == Decision.NEVER ? SPAN : Math.max(wait, QUIET));
            long seen = refusedUntil.get();
            // Skipping small steps keeps a flood on one key from writing here on every refusal.
            return until - QUIET / 100 > seen && refusedUntil.compareAndSet(seen, until) && now >= seen;
        }

        void pardon() {
            refusedUntil.set(Long.MIN_VALUE);
        }

        long count(long now) {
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
    }
}
