package dev.ratelimit.spring.engine;

import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;

/** A group of callers with limits of its own, and the count of its decisions. */
public final class Tier {

    /** The name of the tier of everybody who is in no other. */
    public static final String DEFAULT = "default";

    /** The name under which all limits that are given as text are counted. */
    static final String CUSTOM = "custom";

    static final Comparator<Tier> BY_SIZE =
            Comparator.comparingDouble(Tier::rate).thenComparingLong(Tier::calls);

    final LongAdder allowed;
    final LongAdder rejected;
    final LongAdder shadowed;

    private final String name;
    private volatile Members members;
    private volatile Limits configured;
    private volatile Limits limits;

    /** Who is in a tier. */
    record Members(Set<String> keys, Addresses addresses, List<String> roles) {

        boolean hasRoleOf(Caller caller) {
            for (int i = 0; i < roles.size(); i++) {
                if (caller.hasRole(roles.get(i))) {
                    return true;
                }
            }
            return false;
        }
    }

    /** Creates a tier of the callers with any of the keys, addresses or roles. */
    public Tier(String name, Limits limits, Set<String> keys, Addresses addresses, List<String> roles) {
        this(
                name,
                limits,
                new Members(keys, addresses, roles),
                List.of(new LongAdder(), new LongAdder(), new LongAdder()));
    }

    private Tier(String name, Limits limits, Members members, List<LongAdder> counts) {
        this.allowed = counts.get(0);
        this.rejected = counts.get(1);
        this.shadowed = counts.get(2);
        this.name = name;
        this.configured = limits;
        this.limits = limits;
        this.members = members;
    }

    /** Returns a policy's default tier. */
    public static Tier byDefault(Limits limits) {
        return new Tier(DEFAULT, limits, Set.of(), Addresses.of(List.of()), List.of());
    }

    static Tier custom() {
        return new Tier(CUSTOM, Limits.NONE, Set.of(), Addresses.of(List.of()), List.of());
    }

    /** Returns a tier with other limits, whose decisions are counted as this one's. */
    Tier with(Limits other) {
        return new Tier(name, other, members, List.of(allowed, rejected, shadowed));
    }

    /** Throws unless a cost that each call is to pay fits in limits meant for this tier, or they block on purpose. */
    public void requireFit(long cost, Limits limits) {
        if (cost < 1) {
            throw new IllegalArgumentException("A cost must be at least 1, or nothing would be limited.");
        }
        if (limits.canFit(0) && !limits.canFit(cost)) {
            throw new IllegalArgumentException("A cost of " + cost + " can never fit in " + limits + " (tier " + name
                    + "). Lower the cost, or raise the limit or its burst.");
        }
    }

    void countRefusal(Mode mode) {
        (mode == Mode.SHADOW ? shadowed : rejected).increment();
    }

    Members members() {
        return members;
    }

    /** Returns whether any of its members are named by a role. */
    public boolean hasRoles() {
        return !members.roles.isEmpty();
    }

    boolean blocks() {
        return !limits.canFit(0);
    }

    /** Returns the permits per nanosecond that the limits sustain. */
    private double rate() {
        double slowest = Double.POSITIVE_INFINITY;
        for (Limit limit : limits.list()) {
            slowest =
                    Math.min(slowest, (double) limit.permits() / limit.period().toNanos());
        }
        return slowest;
    }

    private long calls() {
        Limit concurrent = limits.concurrent();
        return concurrent == null ? Long.MAX_VALUE : concurrent.permits();
    }

    void change(Limits changed) {
        limits = changed;
    }

    /** Takes over another tier's configuration. A live change ends only with the configured limits that it replaced. */
    void configureAs(Tier other) {
        members = other.members;
        if (!configured.equals(other.configured)) {
            configured = other.configured;
            limits = other.configured;
        }
    }

    public String name() {
        return name;
    }

    /** Returns the limits in force. */
    public Limits limits() {
        return limits;
    }

    /** Returns the limits that the application started with, or that a refresh has brought. */
    public Limits configured() {
        return configured;
    }

    /** Returns how many requests were admitted. */
    public long allowed() {
        return allowed.sum();
    }

    /** Returns how many requests were refused. */
    public long rejected() {
        return rejected.sum();
    }

    /** Returns how many requests would have been refused, but for shadow mode. */
    public long shadowed() {
        return shadowed.sum();
    }
}
