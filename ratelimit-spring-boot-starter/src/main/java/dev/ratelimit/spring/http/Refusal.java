package dev.ratelimit.spring.http;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.PolicySpec;
import dev.ratelimit.spring.support.Causes;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.web.ErrorResponse;
import org.springframework.web.bind.annotation.ResponseStatus;

/** The response to a refused request, whether a path's policy, an annotation or the application refused it. */
public final class Refusal {

    private static final String TYPES = "https://iana.org/assignments/http-problem-types#";

    private final HttpStatus status;
    private final boolean storeUnavailable;
    private final boolean outgoing;
    private final List<String> violated = new ArrayList<>(2);
    private final QuotaHeaders quotas = new QuotaHeaders();

    /** In nanoseconds, or {@link Decision#NEVER}. */
    private final long retryAfter;

    /**
     * Describes a refusal.
     *
     * @param claims those of the request
     * @param retryAfter the nanoseconds until those claims would be admitted
     */
    public Refusal(RateLimitExceededException cause, List<Claim> claims, long retryAfter, Policies policies) {
        this.status = statusOf(cause);
        this.storeUnavailable = cause.storeUnavailable();
        this.retryAfter = Math.max(retryAfter, cause.decision().waitNanos());
        this.outgoing = cause.outgoing();
        if (outgoing) {
            // The client is within its limits, and a provider's are none of its business.
            quotas.addAll(claims);
            return;
        }
        for (Claim claim : claims) {
            if (claim.refuses() && !violated.contains(claim.policy().name())) {
                violated.add(claim.policy().name());
            }
        }
        if (violated.contains(cause.policy())) {
            quotas.addAll(claims);
            return;
        }
        // It came from further in: a bean that the handler called, or the application's own code.
        Policy policy = policies.find(cause.policy());
        String name = policy != null ? policy.name() : cause.policy().replaceAll("[^A-Za-z0-9._-]", "_");
        quotas.addAll(claims.stream().filter(claim -> claim.policy() != policy).toList());
        quotas.add(name, policy != null ? policy.spec().headers() : PolicySpec.DEFAULT_HEADERS, cause.decision(), 1);
        violated.add(name);
    }

    /** Describes a refusal that has no request's claims beside it. */
    public static Refusal withoutRequest(RateLimitExceededException cause, Policies policies) {
        return new Refusal(cause, List.of(), 0, policies);
    }

    /** Returns 429, or 503 if the client is not to blame. */
    public static HttpStatus statusOf(RateLimitExceededException cause) {
        return cause.storeUnavailable() || cause.outgoing()
                ? HttpStatus.SERVICE_UNAVAILABLE
                : HttpStatus.TOO_MANY_REQUESTS;
    }

    public HttpStatus status() {
        return status;
    }

    /** Returns the value of {@code Retry-After}, or null if waiting would not help. */
    public @Nullable Long retryAfterSeconds() {
        return retryAfter == Decision.NEVER ? null : QuotaHeaders.seconds(retryAfter);
    }

    /** Sets {@code Retry-After} and the quota headers. */
    public void writeHeaders(QuotaHeaders.Sink response) {
        Long seconds = retryAfterSeconds();
        if (seconds != null) {
            response.set(HttpHeaders.RETRY_AFTER, seconds.toString());
        }
        quotas.writeTo(response);
    }

    /** Returns the problem document, in ASCII. Policy names need no escaping, and nothing else comes from outside. */
    public String problem() {
        String cause = outgoing
                ? "The service is busy"
                : storeUnavailable ? "The rate limit cannot be checked" : "The rate limit is exceeded";
        Long seconds = retryAfterSeconds();
        String advice = seconds == null ? "Waiting will not help." : "Retry in " + seconds + " s.";
        String type = status == HttpStatus.TOO_MANY_REQUESTS ? "quota-exceeded" : "temporary-reduced-capacity";
        return "{\"type\":\"" + TYPES + type
                + "\",\"title\":\"" + status().getReasonPhrase() + "\",\"status\":" + status().value()
                + ",\"detail\":\"" + cause + ". " + advice
                + (outgoing ? "\"}" : "\",\"violated-policies\":[\"" + String.join("\",\"", violated) + "\"]}");
    }

    /** Returns the refusal that a failure is, or was caused by, unless the application has chosen another answer. */
    public static @Nullable RateLimitExceededException in(Throwable failure) {
        return Causes.first(failure, Refusal::namesAnAnswer) instanceof RateLimitExceededException refusal
                ? refusal
                : null;
    }

    private static boolean namesAnAnswer(Throwable failure) {
        return failure instanceof RateLimitExceededException
                || failure instanceof ErrorResponse
                || AnnotatedElementUtils.hasAnnotation(failure.getClass(), ResponseStatus.class);
    }
}
