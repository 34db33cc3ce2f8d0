package dev.ratelimit.spring.http;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limit;
import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.engine.HeaderStyle;
import dev.ratelimit.spring.engine.PolicySpec;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;

/** The quota headers of one response: draft-ietf-httpapi-ratelimit-headers-12, and the X-RateLimit trio. */
public final class QuotaHeaders {

    public static final String POLICY = "RateLimit-Policy";
    public static final String STATE = "RateLimit";
    public static final String LIMIT = "X-RateLimit-Limit";
    public static final String REMAINING = "X-RateLimit-Remaining";
    public static final String RESET = "X-RateLimit-Reset";

    /** The headers that a cross-origin page should be allowed to read. */
    static final List<String> NAMES = List.of(HttpHeaders.RETRY_AFTER, STATE, POLICY, LIMIT, REMAINING, RESET);

    private static final long SECOND = 1_000_000_000;
    private static final Duration MONTH = Duration.ofDays(30);

    private @Nullable String policies;
    private @Nullable String states;
    private @Nullable Decision tightest;

    /** A response's headers. */
    public interface Sink {

        /** Replaces a header, or removes it if the value is null. */
        void set(String name, @Nullable String value);
    }

    QuotaHeaders() {}

    /** Sets the headers for all of a request's claims, replacing those of an earlier stage. */
    static void write(List<Claim> claims, Sink response) {
        new QuotaHeaders().addAll(claims).writeTo(response);
    }

    QuotaHeaders addAll(List<Claim> claims) {
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            if (claim.isEnforced() && !isSuperseded(claims, i)) {
                PolicySpec spec = claim.policy().spec();
                add(claim.policy().name(), spec.headers(), claim.decision(), claim.cost());
            }
        }
        return this;
    }

    /** Names are unique within a field, so of a policy's several claims only the one with least left is shown. */
    private static boolean isSuperseded(List<Claim> claims, int index) {
        Claim claim = claims.get(index);
        for (int i = 0; i < claims.size(); i++) {
            Claim other = claims.get(i);
            if (i != index
                    && other.policy() == claim.policy()
                    && (isTighter(other.decision(), claim.decision())
                            || (i > index && !isTighter(claim.decision(), other.decision())))) {
                return true;
            }
        }
        return false;
    }

    /** The last argument is the least that the call is known to cost. */
    void add(String policy, Set<HeaderStyle> styles, Decision decision, long cost) {
        List<Quota> quotas = decision.quotas();
        if (quotas.isEmpty()) {
            return;
        }
        if (styles.contains(HeaderStyle.LEGACY) && (tightest == null || isMoreTelling(decision, tightest))) {
            tightest = decision;
        }
        for (int i = 0; styles.contains(HeaderStyle.IETF) && i < quotas.size(); i++) {
            Quota quota = quotas.get(i);
            String name = quotas.size() == 1 ? policy : policy + ":" + (i + 1);
            boolean isSlots = quota.limit().isConcurrent();
            long wait = waitOf(quota, decision, cost);
            policies = join(
                    policies,
                    isSlots
                            ? "\"" + name + "\";q=" + quota.limit().permits() + ";qu=\"concurrent-requests\""
                            : "\"" + name + "\";q=" + quota.limit().permits() + ";w="
                                    + seconds(window(quota.limit(), decision.epochNanos())));
            states = join(
                    states,
                    wait == Decision.NEVER || (isSlots && wait == 0)
                            ? "\"" + name + "\";a=" + quota.remaining()
                            : "\"" + name + "\";a=" + quota.remaining() + ";w=" + seconds(wait));
        }
    }

    /** A limit that refuses must not tell a client to stay away for longer than {@code Retry-After} does. */
    private static long waitOf(Quota quota, Decision decision, long cost) {
        long wait = quota.remaining() == 0 ? quota.nextNanos() : quota.resetNanos();
        boolean refuses =
                !decision.allowed() && (quota.remaining() < cost || quota.remaining() <= decision.remaining());
        return refuses ? Math.min(wait, decision.waitNanos()) : wait;
    }

    /** Calendar months and years differ in length. */
    private static long window(Limit limit, long now) {
        return limit.algorithm() == Algorithm.FIXED_WINDOW && limit.period().compareTo(MONTH) >= 0
                ? limit.windowEnd(now) - limit.windowStart(now)
                : limit.period().toNanos();
    }

    /** A few free slots would always look like the tightest limit, and hide the quota. */
    private static boolean isMoreTelling(Decision one, Decision other) {
        boolean otherIsSlots = other.limit().isConcurrent();
        boolean differInKind = one.allowed() && other.allowed() && one.limit().isConcurrent() != otherIsSlots;
        return differInKind ? otherIsSlots : isTighter(one, other);
    }

    private static boolean isTighter(Decision one, Decision other) {
        return one.allowed() == other.allowed() ? one.tightest().isTighterThan(other.tightest()) : !one.allowed();
    }

    private static String join(@Nullable String list, String item) {
        return list == null ? item : list + ", " + item;
    }

    void writeTo(Sink response) {
        if (policies != null) {
            response.set(POLICY, policies);
            response.set(STATE, states);
        }
        if (tightest != null) {
            Quota quota = tightest.tightest();
            boolean resets = quota.nextNanos() != Decision.NEVER;
            response.set(LIMIT, Long.toString(quota.limit().permits()));
            response.set(REMAINING, Long.toString(quota.remaining()));
            response.set(RESET, resets ? Long.toString(seconds(tightest.epochNanos() + quota.resetNanos())) : null);
        }
    }

    /** Rounds up, and to at least 1. */
    static long seconds(long nanos) {
        return Math.max(0, nanos - 1) / SECOND + 1;
    }
}
