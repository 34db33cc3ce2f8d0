package dev.ratelimit.spring.engine;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.KeyLimitedEvent;
import dev.ratelimit.spring.QuotaWarningEvent;
import dev.ratelimit.spring.engine.KeyPart.Kind;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.support.LogOnce;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A name, its limits and a key: what the filter, the annotation and code all charge. */
public final class Policy {

    private static final long LEAKY_BUCKET_WAIT = TimeUnit.SECONDS.toNanos(1);
    private static final Tier UNLIMITED = Tier.byDefault(Limits.NONE);

    final TimeSource clock;
    final RefusedKeys refusedKeys;
    final Slots slots;

    /** Where code waits for a block to end, or for a turn that is too far off to reserve. */
    final Lines distantTurns = new Lines(Duration.ofMillis(250));

    /** Counts the decisions under all limits that a {@link LimitResolver} gives as text. */
    final Tier custom;

    private final MissedChanges missedChanges = new MissedChanges();
    private final PolicySpec spec;
    private final Policies all;
    private final Keyspace keyspace;
    private final @Nullable ResolvedTiers resolved;
    private final PolicyKeys keys;
    private final PolicyLimiter limiter;
    private final boolean keyedByAddress;
    private final List<LongConsumer> waitListeners = new CopyOnWriteArrayList<>();
    private final LogOnce listenerFailed = new LogOnce();

    private volatile Tiers tiers;
    private volatile Mode mode;
    private volatile Mode configuredMode;
    private volatile Algorithm algorithm;

    /** False for as long as it has had no concurrent limit. */
    private volatile boolean mayHaveSlots;

    Policy(PolicySpec spec, Policies all) {
        this.spec = spec;
        this.all = all;
        this.keyspace = spec.store().open(spec.options());
        this.clock = keyspace.clock;
        this.refusedKeys = new RefusedKeys(all.bound, clock, spec.defaultTier());
        this.keyedByAddress = spec.key().parts().size() == 1 && spec.key().has(Kind.IP);
        this.slots = new Slots(spec);
        this.tiers = rank(spec);
        this.custom = Objects.requireNonNullElseGet(tiers.named(Tier.CUSTOM), Tier::custom);
        this.mode = spec.mode();
        this.configuredMode = spec.mode();
        this.algorithm = spec.algorithm();
        this.resolved = all.resolver == null ? null : new ResolvedTiers(this, all.resolver, all.bound);
        this.keys = new PolicyKeys(this);
        this.limiter = new PolicyLimiter(this, all);
        spec.tiers().forEach(tier -> prepareFor(tier.configured()));
    }

    private static Tiers rank(PolicySpec spec) {
        return new Tiers(spec.defaultTier(), spec.otherTiers());
    }

    /**
     * Returns the order in which to charge policies together. Narrow keys go first, so that one client's refused
     * requests never hold shared permits, and queues go last, because a place in one cannot always be refunded.
     */
    public static <T> Comparator<T> chargingOrder(Function<T, Policy> policy, Function<T, Key> key) {
        return Comparator.<T, Boolean>comparing(item -> !key.apply(item).isPerClient())
                .thenComparing(item -> policy.apply(item).queues())
                .thenComparing(item -> policy.apply(item).spec.options().bans().isEmpty());
    }

    private boolean queues() {
        return spec.tiers().stream().anyMatch(tier -> maxWait(tier.limits()) > 0);
    }

    /**
     * Returns what a caller asks of this policy, still to be decided by an {@link Admission}.
     *
     * @param maxWaitNanos null for the policy's own
     */
    public Claim claim(Caller caller, Key key, Key.Site site, long cost, @Nullable Long maxWaitNanos) {
        String id = key.of(caller, site);
        Tier resolved = resolvedTier(id);
        Tier tier = resolved != null ? resolved : tiers.of(name(), id, caller);
        long maxWait = maxWaitNanos != null ? maxWaitNanos : maxWait(tier.limits());
        return new Claim(this, id, key.mayBeSecret(id), tier, cost, maxWait, false);
    }

    /** Returns a claim that asks for nothing, without working out a key, for while this policy is off. */
    public Claim noClaim() {
        return new Claim(this, "", false, UNLIMITED, 0, 0, false);
    }

    long maxWait(Limits limits) {
        if (spec.maxWaitNanos() != null) {
            return spec.maxWaitNanos();
        }
        return limits.hasLeakyBucket() ? LEAKY_BUCKET_WAIT : 0;
    }

    /** The one shortcut past {@link Stage}: as {@link Keyspace#tryAcquire}, and it counts what it admits. */
    long tryAcquire(String key, Tier tier, long permits, long now) {
        Limits limits = tier.limits();
        if (mode != Mode.ENFORCE || permits <= 0 || limits.isUnlimited() || limits.concurrent() != null) {
            return Keyspace.UNDECIDED;
        }
        long wait = keyspace.tryAcquire(key, limits, permits, now);
        if (wait == 0) {
            tier.allowed.increment();
        }
        return wait;
    }

    Acquire peek(String key, Limits limits, long cost, long maxWait) {
        return Acquire.peek(keyspace, keyspace.id(key), limits, cost, maxWait);
    }

    /** Returns where its keys may have state. A resolver may have given a concurrent limit on another instance only. */
    List<Keyspace> keyspaces() {
        return mayHaveSlots || resolved != null ? List.of(keyspace, slots.keyspace()) : List.of(keyspace);
    }

    /** Forgets usage, bans, counts and live changes. For tests: meters must never count down in production. */
    public void startOver() {
        keys.resetAll();
        slots.inFlight = new LongAdder();
        change(configuredMode);
        for (Tier tier : countedTiers()) {
            change(tier, tier.configured());
            List.of(tier.allowed, tier.rejected, tier.shadowed).forEach(LongAdder::reset);
        }
    }

    /** Counts a refusal, and returns whether it is one to {@link #announce}. */
    boolean countRefusal(String key, boolean secret, Tier tier, Mode decidedIn, long now, long wait) {
        tier.countRefusal(decidedIn);
        return refusedKeys.record(key, secret, tier, now, wait, decidedIn == Mode.ENFORCE);
    }

    void announce(String key, Decision decision) {
        publish(all.onLimited, new KeyLimitedEvent(name(), key, decision));
    }

    /** Returns the share at which a store is to report a key's use. In shadow mode nobody would be told. */
    int warnAt(Mode decidedIn) {
        return decidedIn == Mode.ENFORCE ? spec.options().warnAt() : 0;
    }

    void warnIfCrossed(String key, Result result) {
        if (result.notes().crossed()) {
            publish(all.onWarning, new QuotaWarningEvent(name(), key, result.decision()));
        }
    }

    private <E extends Record> void publish(Consumer<E> listeners, E event) {
        try {
            listeners.accept(event);
        } catch (RuntimeException e) {
            listenerFailed.log(
                    "A " + event.getClass().getSimpleName() + " listener threw for rate limit policy '" + name() + "'",
                    e);
        }
    }

    void recordWait(long nanos) {
        waitListeners.forEach(listener -> listener.accept(nanos));
    }

    /** Tells a listener the nanoseconds of each wait in this policy's queue. */
    public void onWait(LongConsumer listener) {
        waitListeners.add(listener);
    }

    /** Reads limits for a tier, or throws {@link IllegalArgumentException} if they could not work there. */
    public Limits parse(String text, Algorithm unlessNamed, Tier tier) {
        Limits limits = Limits.parse(text, unlessNamed, spec.zone());
        tier.requireFit(spec.cost(), limits);
        prepareFor(limits);
        return limits;
    }

    private void prepareFor(Limits limits) {
        keyspace.requireRoomFor(limits);
        if (limits.concurrent() != null) {
            mayHaveSlots = true;
            all.expectSlots();
        }
    }

    /** Changes a tier's limits at once. Permits already used stay used. */
    public synchronized void change(Tier tier, Limits limits) {
        tier.change(limits);
        tiers = rank(spec);
        refusedKeys.rearmAll();
    }

    /** Changes the mode at once. */
    public void change(Mode changed) {
        mode = changed;
        refusedKeys.rearmAll();
    }

    /**
     * Replaces what was configured, and keeps usage. A live change ends only if the value that it replaced changes.
     *
     * @param updated new limits and members for the tiers of the same names; other tiers stay as they are
     * @throws IllegalArgumentException if any of the limits could not work here, in which case nothing changes
     */
    public synchronized void configure(List<Tier> updated, Mode newMode, Algorithm unlessNamed) {
        for (Tier tier : updated) {
            tier.requireFit(spec.cost(), tier.configured());
            prepareFor(tier.configured());
        }
        updated.forEach(tier -> Objects.requireNonNull(tiers.named(tier.name())).configureAs(tier));
        tiers = rank(spec);
        algorithm = unlessNamed;
        if (newMode != configuredMode) {
            configuredMode = newMode;
            mode = newMode;
        }
        refusedKeys.rearmAll();
    }

    /** Returns whether keys of this kind, passed in by code or an operator, are to be shown as fingerprints. */
    boolean mayBeSecret(String key) {
        return !spec.keyIsKnown() || spec.key().mayBeSecret(key);
    }

    @Nullable
    Tier resolvedTier(String key) {
        return resolved == null || mode == Mode.OFF ? null : resolved.of(key);
    }

    /** Returns a key's tier as far as the key alone tells it. */
    public Tier tierOf(String key) {
        missedChanges.readIfAny();
        Tier resolved = resolvedTier(key);
        return resolved != null ? resolved : tiers.of(key, keyedByAddress);
    }

    /** Returns the tier of a key that code names. The current request's own key has the request's tier. */
    Tier tierInCode(String key) {
        missedChanges.readIfAny();
        return tierAsKnown(key);
    }

    /** As {@link #tierInCode}, without reading the {@link MissedChanges} first. */
    Tier tierAsKnown(String key) {
        Tier tier = resolvedTier(key);
        if (tier == null && !tiers.defaultOnly) {
            Caller caller = all.callers.get();
            Request request = caller.request();
            tier = request == null ? null : request.admission().tierOf(this, key);
            Key.Site handler = part -> part.kind() == Kind.PATH ? caller.read(part) : null;
            if (tier == null && request != null && key.equals(spec.key().of(caller, handler))) {
                tier = tiers.of(name(), key, caller);
            }
        }
        return tier != null ? tier : tiers.of(key, keyedByAddress);
    }

    /** Returns the tiers that have counts: the configured ones, and that of limits given as text if there can be any. */
    public List<Tier> countedTiers() {
        return Stream.concat(spec.tiers().stream(), Stream.ofNullable(resolved).map(any -> custom))
                .distinct()
                .toList();
    }

    /** Returns how many calls hold a slot on this instance. */
    public long inFlight() {
        return slots.inFlight.sum();
    }

    public PolicyKeys keys() {
        return keys;
    }

    public PolicyLimiter limiter() {
        return limiter;
    }

    /** Returns a tier by name, ignoring letter case and dashes. */
    public @Nullable Tier tierNamed(String name) {
        return tiers.named(name);
    }

    /** Returns whether a tier goes by the user's roles. */
    public boolean needsRoles() {
        return tiers.needsRoles();
    }

    /** Returns whether its key or its tiers may depend on who has signed in. */
    public boolean needsPrincipal() {
        return spec.key().has(Kind.USER) || spec.key().has(Kind.BEAN) || needsRoles();
    }

    public String name() {
        return spec.options().policy();
    }

    /** Returns whether a request that is about to be decided can skip this policy. */
    public boolean isOff() {
        missedChanges.readIfAny();
        return mode == Mode.OFF;
    }

    public MissedChanges missedChanges() {
        return missedChanges;
    }

    public Mode mode() {
        return mode;
    }

    /** Returns the mode that holds without a live change. */
    public Mode configuredMode() {
        return configuredMode;
    }

    /** Returns the algorithm of limits that name none. */
    public Algorithm algorithm() {
        return algorithm;
    }

    /** Returns whether a {@link LimitResolver} may give a key other limits than its tier's. */
    public boolean hasLimitResolver() {
        return resolved != null;
    }

    /**
     * Returns the policy as it started. After a refresh its mode and algorithm are stale, so use {@link #mode} and
     * {@link #algorithm}. Its tiers are updated in place.
     */
    public PolicySpec spec() {
        return spec;
    }

    public Keyspace keyspace() {
        return keyspace;
    }
}
