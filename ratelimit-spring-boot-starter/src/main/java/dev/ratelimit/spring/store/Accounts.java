package dev.ratelimit.spring.store;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Policy;
import com.github.benmanes.caffeine.cache.Policy.Eviction;
import com.github.benmanes.caffeine.cache.RemovalCause;
import dev.ratelimit.TimeSource;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * One policy's accounts, in bounded memory, each kept until it has recovered.
 *
 * <p>Size eviction cannot see what an account holds, so a flood of new keys would free the exhausted ones. An account
 * that is banned or half spent when it is evicted therefore moves to a second cache, where only its like compete with
 * it, and moves back when its key returns. Both moves happen under the first cache's lock for the key.
 *
 * <p>Each take moves the moment at which an account will have recovered. Telling Caffeine's expiry of that would cost
 * several decisions, so {@link #tidy} sweeps instead, and a decision on a known key takes no lock.
 */
final class Accounts {

    private static final Log log = LogFactory.getLog(Accounts.class);

    /** This part of the capacity stays open to new keys, or they could never spend enough to be remembered. */
    private static final int RESERVE = 8;

    private static final long SECOND = TimeUnit.SECONDS.toNanos(1);

    /** The pace of sweeps, which take about 0.1 µs a key. */
    private static final long VISITS_PER_SECOND = 16_384;

    private static final long VISITS_PER_SECOND_WHEN_CROWDED = 262_144;
    private static final long LONGEST_PAUSE = 30 * SECOND;

    private final Terms terms;
    private final TimeSource time;
    private final Cache<String, Account> active;
    private final Cache<String, Account> spent;
    private final Policy<String, Account> quietly;
    private final AtomicLong evictions = new AtomicLong();

    private volatile int sweeps;
    private long sweptAt;
    private volatile long capacity;
    private volatile long spentWhenBalanced;

    Accounts(Terms terms, TimeSource time, long heapShare) {
        this.terms = terms;
        this.time = time;
        capacity = capacity(heapShare);
        spent = cache((key, account) -> lose(account, time.epochNanos()));
        active = cache(this::crowdOut);
        quietly = active.policy();
    }

    /** What to do with an account, given a fresh reading of the clock. */
    interface Action<T> {
        T on(Account account, long now);
    }

    private Cache<String, Account> cache(BiConsumer<String, Account> whenCrowdedOut) {
        Caffeine<Object, Object> builder = Caffeine.newBuilder();
        // Without weights, each of the cache's nodes is smaller.
        Caffeine<? super String, ? super Account> bounded = terms.maxKeys() > 0
                ? builder.maximumSize(capacity)
                : builder.maximumWeight(capacity).weigher((String key, Account account) -> account.weight(key));
        return bounded.executor(Runnable::run)
                .evictionListener((@Nullable String key, @Nullable Account account, RemovalCause cause) -> {
                    if (key != null && account != null) {
                        account.drop();
                        whenCrowdedOut.accept(key, account);
                    }
                })
                .build();
    }

    private void crowdOut(String key, Account account) {
        long now = time.epochNanos();
        if (account.isBannedOrHalfSpent(now)) {
            spent.put(key, account);
        } else {
            lose(account, now);
        }
    }

    private void lose(Account account, long now) {
        if (account.mattersUntil() > now && evictions.incrementAndGet() == 1) {
            log.warn("Rate limit policy '" + terms.policy() + "' has more live keys than it may hold, so some are "
                    + "forgotten early. Raise its max-keys or the heap; ratelimit.evictions counts them.");
        }
    }

    /**
     * Returns a key's account without waiting for a lock. Whoever changes it must then check {@link Account#isCached},
     * and call {@link #update} if it is not.
     */
    @Nullable
    Account peek(String key) {
        Account account = quietly.getIfPresentQuietly(key);
        // Eviction spares the keys that it has seen in use. Once between two sweeps is enough for that.
        return account != null && account.isFirstUseAfter(sweeps) ? active.getIfPresent(key) : account;
    }

    /** Runs an action on a key's account, made if need be, while nothing can evict it. Then has it weighed again. */
    <T> T update(String key, Action<T> action) {
        var result = new Object() {
            @Nullable
            T value;
        };
        active.asMap().compute(key, (unused, present) -> {
            Account found = present != null ? present : takeBack(key);
            Account account = found != null ? found : new Account();
            // Only now: on an earlier reading, an account dropped as recovered may still have been spent.
            long now = time.epochNanos();
            result.value = action.on(account, now);
            return present == null && account.mattersUntil() <= now ? null : account.cache();
        });
        long newlySpent = spent.estimatedSize() - spentWhenBalanced;
        if (newlySpent > 0 && newlySpent > active.estimatedSize() / RESERVE) {
            balance();
        }
        return Objects.requireNonNull(result.value);
    }

    private @Nullable Account takeBack(String key) {
        // Looking first saves a new key a second lock.
        return spent.policy().getIfPresentQuietly(key) == null
                ? null
                : spent.asMap().remove(key);
    }

    void remove(String key) {
        active.asMap().compute(key, (unused, present) -> {
            spent.invalidate(key);
            if (present != null) {
                present.drop();
            }
            return null;
        });
    }

    /** Drops what has recovered, and adapts to this policy's present share of the heap. */
    synchronized void tidy(long heapShare) {
        capacity = capacity(heapShare);
        eviction(spent).setMaximum(capacity);
        boolean crowded = weight(active) + weight(spent) > capacity / 4 * 3;
        long pause = Math.min(
                LONGEST_PAUSE, size() / (crowded ? VISITS_PER_SECOND_WHEN_CROWDED : VISITS_PER_SECOND) * SECOND);
        long now = time.epochNanos();
        if (Math.abs(now - sweptAt) >= pause) {
            sweptAt = now;
            sweeps++;
            // While there is room, a key that soon returns is spared the making of a new account.
            dropRecoveredBy(crowded ? now : now - Math.max(SECOND, pause));
            releaseSpent(now);
        }
        balance();
    }

    private void dropRecoveredBy(long moment) {
        active.asMap().forEach((key, seen) -> {
            if (seen.mattersUntil() <= moment) {
                active.asMap().computeIfPresent(key, (unused, account) -> {
                    // In this order, a take is either seen here or sees the drop.
                    account.drop();
                    return account.mattersUntil() <= moment ? null : account.cache();
                });
            }
        });
    }

    /** Drops the protected accounts that have recovered. If they are many, those less than half spent move back. */
    private void releaseSpent(long now) {
        boolean many = weight(spent) > capacity / 2;
        spent.asMap().forEach((key, account) -> {
            if (many ? !account.isBannedOrHalfSpent(now) : account.mattersUntil() <= now) {
                update(key, (same, later) -> same);
            }
        });
    }

    private void balance() {
        spentWhenBalanced = spent.estimatedSize();
        eviction(active).setMaximum(Math.max(capacity / RESERVE + 1, capacity - weight(spent)));
    }

    private long capacity(long heapShare) {
        return terms.maxKeys() > 0 ? terms.maxKeys() : heapShare / (RESERVE + 2) * RESERVE;
    }

    Stream<String> keys() {
        return Stream.concat(active.asMap().keySet().stream(), spent.asMap().keySet().stream());
    }

    long size() {
        return active.estimatedSize() + spent.estimatedSize();
    }

    long evictions() {
        return evictions.get();
    }

    private static Eviction<String, Account> eviction(Cache<String, Account> cache) {
        return cache.policy().eviction().orElseThrow();
    }

    private static long weight(Cache<String, Account> cache) {
        return eviction(cache).weightedSize().orElseGet(cache::estimatedSize);
    }
}
