package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.http.LimitedRequest;
import dev.ratelimit.spring.http.PathPolicies.Match;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;

/** What each filter does with the policies that a request's path has matched. */
final class PathStages {

    private final Refusals refusals;

    PathStages(Refusals refusals) {
        this.refusals = refusals;
    }

    /** Decides claims, and writes the quota headers. Returns false if it has answered with a refusal. */
    boolean admit(
            Exchange exchange,
            List<Match> matches,
            List<Claim> claims,
            HttpServletRequest request,
            HttpServletResponse response)
            throws IOException {
        Claim refusing = exchange.admission.admit(claims);
        if (refusing == null) {
            exchange.writeQuotas();
            return true;
        }
        exchange.admission.withdraw();
        exchange.takeDeferred();
        ServerObservations.notePattern(request, LimitedRequest.patternOf(refusing, matches));
        refusals.answerInFilter(request, response, refusing.toException());
        return false;
    }
}
