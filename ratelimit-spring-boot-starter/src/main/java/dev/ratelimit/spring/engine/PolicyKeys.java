package dev.ratelimit.spring.engine;

import dev.ratelimit.Decision;
import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.KeyUsage;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;

/** What code and operators do to one key of a policy, outside any call. Keys are spelt as the policy spells them. */
public final class PolicyKeys {
    static final Duration ONE_YEAR = Duration.ofDays(366);

    private final Policy policy;

    /**
     * What a key has left.
     *
     * @param granted what is left of its grants
     */
    public record State(Decision decision, boolean banned, long granted) {
        /** Returns its quotas as applications see them. */
        public List<KeyUsage.Quota> quotas() {
            return decision.quotas().stream()
                    .map(quota -> new KeyUsage.Quota(
                            quota.limit().toString(), quota.remaining(), seconds(quota.resetNanos())))
                    .toList();
        }

        /** Rounds up, as {@code Retry-After} does. */
        public static long seconds(long nanos) {
            return -Math.floorDiv(-nanos, TimeUnit.SECONDS.toNanos(1));
        }
    }

    PolicyKeys(Policy policy) {
        this.policy = policy;
    }

    /** Reports whether a key would be granted one call in a tier, whatever the mode. Spends and counts nothing. */
    public State inspect(String key, Tier tier) {
        Limits limits = tier.limits();
        return look(key, limits, policy.spec().cost(), policy.maxWait(limits));
    }

    private List<Acquire> peeks(String key, Limits limits, long cost, long maxWait) {
        List<Acquire> peeks = new ArrayList<>(2);
        if (!limits.rates().isUnlimited()) {
            peeks.add(policy.peek(key, limits.rates(), cost, maxWait));
        }
        if (limits.concurrent() != null) {
            Keyspace slots = policy.slots.keyspace();
            peeks.add(Acquire.peek(slots, slots.id(key), limits.slots(), Math.min(cost, 1), 0));
        }
        return peeks;
    }

    State look(String key, Limits limits, long cost, long maxWait) {
        List<Result> results = new Call(List.of(), peeks(key, limits, cost, maxWait)).await();
        Limit concurrent = limits.concurrent();
        Decision rates = limits.rates().isUnlimited()
                ? Decision.UNLIMITED
                : results.get(0).decision();
        return new State(
                concurrent == null
                        ? rates
                        : Slots.join(rates, results.get(results.size() - 1).decision(), concurrent),
                results.stream().anyMatch(result -> result.notes().banned()),
                results.stream()
                        .mapToLong(result -> result.notes().credit().permits())
                        .sum());
    }

    void charge(String key, Tier tier, long permits) {
        Limits rates = tier.limits().rates();
        if (Settlement.requireAmount(permits) > 0
                && policy.mode() != Mode.OFF
                && !rates.isUnlimited()
                && rates.canFit(0)) {
            Keyspace keys = policy.keyspace();
            Acquire none = Acquire.look(keys, keys.id(key), rates, policy.warnAt(policy.mode()));
            new Settlement()
                    .add(Change.Settle.unasked(none, permits), later -> policy.warnIfCrossed(key, later))
                    .await();
        }
    }

    /** See {@link KeyedRateLimiter#grant}. */
    public void grant(String key, Tier tier, long permits) {
        Limits limits = tier.limits();
        if (Settlement.requireAmount(permits) == 0 || limits.isUnlimited()) {
            return;
        }
        if (limits.rates().isUnlimited() || !limits.canFit(0)) {
            throw new IllegalArgumentException("A grant adds to a rate above 0, and this key is under " + limits + ".");
        }
        change(key, limits, List.of(policy.keyspace()), keys -> keys.credit(keys.id(key), limits.rates(), permits))
                .await();
        policy.refusedKeys.rearm(key);
    }

    /** See {@link KeyedRateLimiter#block}. */
    public void block(String key, Tier tier, Duration duration) {
        blocking(key, tier, duration).await();
    }

    Call blocking(String key, Tier tier, Duration duration) {
        if (duration.isNegative() || duration.compareTo(ONE_YEAR) > 0) {
            throw new IllegalArgumentException("A block lasts from 0 to a year, and not " + duration + ".");
        }
        return change(key, tier.limits(), policy.keyspaces(), keys -> keys.block(keys.id(key), duration.toNanos()));
    }

    /** See {@link KeyedRateLimiter#reset}. */
    public void reset(String key) {
        change(key, Limits.NONE, policy.keyspaces(), keys -> new Change.Reset(keys, keys.id(key)))
                .await();
        policy.refusedKeys.rearm(key);
    }

    void resetAll() {
        policy.keyspaces().forEach(Keyspace::resetAll);
        policy.refusedKeys.clear();
    }

    /** Looks at the key afterwards, because a shared store's last answer is what an outage goes on from. */
    private Call change(String key, Limits limits, List<Keyspace> keyspaces, Function<Keyspace, Change> change) {
        return new Call(keyspaces.stream().map(change).toList(), peeks(key, limits, 0, 0));
    }

    /** Returns the keys that were refused most lately, most refused first. */
    public List<RefusedKeys.Entry> mostRefused(int count) {
        return policy.refusedKeys.top(count);
    }

    /**
     * Returns what is known of a key or fingerprint that a person typed. Only a refusal tells a key's roles and where it
     * came from, so any other key gets the tier that it tells by itself, and counts as a secret.
     */
    public RefusedKeys.Entry identify(String typed) {
        String key = Fingerprint.is(typed)
                ? typed.toLowerCase(Locale.ROOT)
                : policy.spec().key().normalize(typed);
        // Keys from expressions are never normalized, so the exact spelling goes first.
        return policy.refusedKeys
                .find(typed)
                .or(() -> policy.refusedKeys.find(key))
                .map(refused -> withPresentTier(refused, Fingerprint.is(refused.key()) ? key : refused.key()))
                .orElseGet(() -> unrefused(key));
    }

    private RefusedKeys.Entry withPresentTier(RefusedKeys.Entry refused, String key) {
        if (Fingerprint.is(key)) {
            return refused;
        }
        Tier resolved = policy.resolvedTier(key);
        Tier tier = resolved != null
                ? resolved
                : policy.spec().tiers().contains(refused.tier()) ? refused.tier() : policy.tierOf(key);
        return new RefusedKeys.Entry(refused.key(), refused.secret(), tier, refused.rejected());
    }

    private RefusedKeys.Entry unrefused(String keyOrFingerprint) {
        String key = policy.spec().tiers().stream()
                .flatMap(tier -> tier.members().keys().stream())
                .filter(listed -> Fingerprint.of(listed).equals(keyOrFingerprint))
                .findAny()
                .orElseGet(() ->
                        Fingerprint.is(keyOrFingerprint) ? policy.keyspace().find(keyOrFingerprint) : keyOrFingerprint);
        return new RefusedKeys.Entry(key, true, policy.tierOf(key), 0);
    }
}
