package dev.ratelimit.spring.web;

import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.spring.policy.Claim;
import dev.ratelimit.spring.policy.HeaderStyle;
import jakarta.servlet.http.HttpServletResponse;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The quota headers of one response: draft-ietf-httpapi-ratelimit-headers-12, and the X-RateLimit trio. */
final class QuotaHeaders {

    static final String POLICY = "RateLimit-Policy";
    static final String STATE = "RateLimit";
    static final String LIMIT = "X-RateLimit-Limit";
    static final String REMAINING = "X-RateLimit-Remaining";
    static final String RESET = "X-RateLimit-Reset";

    private static final long SECOND = 1_000_000_000;

    private @Nullable String policies;
    private @Nullable String states;
    private @Nullable Decision tightest;

    /** Sets the headers for all of a request's claims, replacing those of an earlier stage. */
    static void write(List<Claim> claims, HttpServletResponse response) {
        new QuotaHeaders().addAll(claims).writeTo(response);
    }

    QuotaHeaders addAll(List<Claim> claims) {
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            if (claim.isVisible() && !isSuperseded(claims, i)) {
                add(claim.policy().name(), claim.policy().spec().headers(), claim.decision());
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

    void add(String policy, Set<HeaderStyle> styles, Decision decision) {
        List<Quota> quotas = decision.quotas();
        if (quotas.isEmpty()) {
            return;
        }
        if (styles.contains(HeaderStyle.LEGACY) && (tightest == null || isTighter(decision, tightest))) {
            tightest = decision;
        }
        for (int i = 0; styles.contains(HeaderStyle.IETF) && i < quotas.size(); i++) {
            Quota quota = quotas.get(i);
            String name = quotas.size() == 1 ? policy : policy + ":" + (i + 1);
            long period = seconds(quota.limit().period().toNanos());
            long wait = quota.remaining() == 0 ? quota.nextNanos() : quota.resetNanos();
            policies = join(policies, "\"" + name + "\";q=" + quota.limit().permits() + ";w=" + period);
            states = join(
                    states,
                    wait == Decision.NEVER
                            ? "\"" + name + "\";a=0"
                            : "\"" + name + "\";a=" + quota.remaining() + ";w=" + seconds(wait));
        }
    }

    private static boolean isTighter(Decision one, Decision other) {
        return one.allowed() == other.allowed() ? one.tightest().isTighterThan(other.tightest()) : !one.allowed();
    }

    private static String join(@Nullable String list, String item) {
        return list == null ? item : list + ", " + item;
    }

    void writeTo(HttpServletResponse response) {
        if (policies != null) {
            response.setHeader(POLICY, policies);
            response.setHeader(STATE, states);
        }
        if (tightest != null) {
            Quota quota = tightest.tightest();
            response.setHeader(LIMIT, Long.toString(quota.limit().permits()));
            response.setHeader(REMAINING, Long.toString(quota.remaining()));
            if (quota.nextNanos() != Decision.NEVER) {
                response.setHeader(RESET, Long.toString(seconds(tightest.epochNanos() + quota.resetNanos())));
            } else if (response.containsHeader(RESET)) {
                // An earlier stage's, for another limit. A null value removes it.
                response.setHeader(RESET, null);
            }
        }
        ExposedHeaders.expose(response);
    }

    /** Rounds up, and to at least 1. */
    static long seconds(long nanos) {
        return Math.max(0, nanos - 1) / SECOND + 1;
    }
}
