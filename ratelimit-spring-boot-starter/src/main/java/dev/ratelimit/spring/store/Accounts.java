package dev.ratelimit.spring.store;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Expiry;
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
 */
final class Accounts {

    private static final Log log = LogFactory.getLog(Accounts.class);

    /** This part of the capacity stays open to new keys, or they could never spend enough to be remembered. */
    private static final int RESERVE = 8;

    private static final long SECOND = TimeUnit.SECONDS.toNanos(1);
    private static final long TICKER_LAG = TimeUnit.MILLISECONDS.toNanos(1);
    private static final long RENEWALS_PER_SECOND = 16_384;
    private static final long LONGEST_LINGER = 60 * SECOND;

    private final Terms terms;
    private final TimeSource time;
    private final Cache<String, Account> active;
    private final Cache<String, Account> spent;
    private final Policy<String, Account> quietly;
    private final AtomicLong evictions = new AtomicLong();

    /** The caches' clock: a recent reading taken by a write or by {@link #tidy}, so that a read needs none. */
    private volatile long ticker;

    /**
     * How long an account stays after it has recovered. Renewing or remaking one costs ten decisions, so the more keys
     * there are, the less often each may need that.
     */
    private volatile long linger = SECOND;

    private volatile long capacity;
    private volatile long spentWhenBalanced;

    Accounts(Terms terms, TimeSource time, long heapShare) {
        this.terms = terms;
        this.time = time;
        ticker = time.epochNanos();
        capacity = capacity(heapShare);
        spent = cache((key, account) -> lose(account));
        active = cache((key, account) -> {
            if (account.isBannedOrHalfSpent(ticker)) {
                spent.put(key, account);
            } else {
                lose(account);
            }
        });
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
                .ticker(() -> ticker)
                .expireAfter(new UntilRecovered())
                .evictionListener((@Nullable String key, @Nullable Account account, RemovalCause cause) -> {
                    if (key != null && account != null) {
                        account.drop();
                        if (cause == RemovalCause.SIZE) {
                            whenCrowdedOut.accept(key, account);
                        }
                    }
                })
                .build();
    }

    private void lose(Account account) {
        if (account.mattersUntil() > ticker && evictions.incrementAndGet() == 1) {
            log.warn("Rate limit policy '" + terms.policy() + "' has more live keys than it may hold, so some are "
                    + "forgotten early. Raise its max-keys or the heap; ratelimit.evictions counts them.");
        }
    }

    /**
     * Returns a key's account without locking or writing anything. Whoever takes permits from it must then check {@link
     * Account#isCovered}, and call {@link #update} if it is not.
     */
    @Nullable
    Account peek(String key) {
        return quietly.getIfPresentQuietly(key);
    }

    /** Runs an action on a key's account, made if need be, while nothing can evict it. Then renews its expiry. */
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
            if (Math.abs(now - ticker) > TICKER_LAG) {
                tick(now);
            }
            result.value = action.on(account, now);
            account.renew(now, linger);
            return found == null && account.mattersUntil() <= now ? null : account;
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

    private void tick(long now) {
        ticker = now;
        linger = Math.min(LONGEST_LINGER, Math.max(1, active.estimatedSize() / RENEWALS_PER_SECOND) * SECOND);
    }

    /** Drops the accounts that only linger, before they can crowd out live ones. It visits every key. */
    private void dropRecovered(long now) {
        active.asMap().forEach((key, seen) -> {
            if (seen.mattersUntil() <= now) {
                active.asMap().computeIfPresent(key, (unused, account) -> {
                    // In this order, a take is either seen here or sees the drop.
                    account.drop();
                    return account.mattersUntil() <= now ? null : account;
                });
            }
        });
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
    void tidy(long heapShare) {
        long now = time.epochNanos();
        tick(now);
        capacity = capacity(heapShare);
        eviction(spent).setMaximum(capacity);
        spent.cleanUp();
        if (weight(spent) > capacity / 2) {
            spent.asMap().forEach((key, account) -> {
                if (!account.isBannedOrHalfSpent(now)) {
                    update(key, (same, later) -> same);
                }
            });
        }
        balance();
        active.cleanUp();
        if (weight(active) > eviction(active).getMaximum() / 4 * 3) {
            dropRecovered(now);
        }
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

    private static final class UntilRecovered implements Expiry<String, Account> {

        @Override
        public long expireAfterCreate(String key, Account account, long now) {
            return Math.max(now, Math.max(account.keptUntil(), account.mattersUntil())) - now;
        }

        @Override
        public long expireAfterUpdate(String key, Account account, long now, long remaining) {
            return expireAfterCreate(key, account, now);
        }

        @Override
        public long expireAfterRead(String key, Account account, long now, long remaining) {
            return remaining;
        }
    }
}
