package dev.ratelimit.spring.http;

import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.http.PathPolicies.Match;
import dev.ratelimit.spring.support.LogOnce;
import java.util.ArrayList;
import java.util.List;
import org.springframework.http.HttpStatus;

/**
 * Leaves policies to the filter behind the application's own, which may be what tells who the caller is. An application
 * without such filters leaves it none.
 */
public final class Deferral {

    private final LogOnce bypassed = new LogOnce();
    private volatile boolean hasTakenOver;
    private volatile boolean hasTierResolver;

    /** Starts to take policies over, once it is known that the application has filters of its own in between. */
    public void takeOver(boolean withTierResolver) {
        hasTierResolver = withTierResolver;
        hasTakenOver = true;
    }

    /**
     * Takes over those of a request's policies that need the caller, and returns the others. Policies that all callers
     * share go along, so that a caller who is refused holds no shared permit.
     */
    public List<Match> defer(LimitedRequest request, List<Match> matches) {
        if (!hasTakenOver) {
            return matches;
        }
        // A filter in between may have forwarded the request, with the policies of its first path still to be charged.
        List<Match> deferred = new ArrayList<>(request.deferred);
        List<Match> others = new ArrayList<>(matches.size());
        boolean needsCaller = !deferred.isEmpty();
        for (Match match : matches) {
            Policy policy = match.policy();
            if (match.isEarly() || (policy.spec().key().isPerClient() && !needsCaller(policy))) {
                others.add(match);
            } else if (request.isOpen(match) && !has(deferred, policy)) {
                deferred.add(match);
                needsCaller |= needsCaller(policy);
            }
        }
        if (!needsCaller) {
            return matches;
        }

        request.deferred = deferred;
        return others;
    }

    private boolean needsCaller(Policy policy) {
        return policy.needsPrincipal() || (hasTierResolver && policy.spec().hasTiers());
    }

    private static boolean has(List<Match> matches, Policy policy) {
        return !matches.isEmpty() && matches.stream().anyMatch(match -> match.policy() == policy);
    }

    public boolean hasTakenOver() {
        return hasTakenOver;
    }

    /** Warns of a request that a filter in between has served. One that it turned away is no cause for concern. */
    public void checkReached(LimitedRequest request, int status, String kindOfFilter) {
        List<Match> missed = request.deferred;
        if (!missed.isEmpty() && status < HttpStatus.BAD_REQUEST.value()) {
            bypassed.log(
                    "A " + kindOfFilter + " answered a request before rate limit policy '"
                            + missed.get(0).policy().name()
                            + "' was asked, as that waits for the application's filters to identify the caller. "
                            + "To limit what a filter answers itself, use a key such as ip or param:username",
                    null);
        }
    }
}
