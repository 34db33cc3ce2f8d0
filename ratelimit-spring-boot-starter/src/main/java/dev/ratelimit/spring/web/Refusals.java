package dev.ratelimit.spring.web;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.policy.Causes;
import dev.ratelimit.spring.policy.Claim;
import dev.ratelimit.spring.policy.FirstWarning;
import dev.ratelimit.spring.policy.Policies;
import dev.ratelimit.spring.policy.Policy;
import dev.ratelimit.spring.policy.PolicySpec;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.ErrorResponse;
import org.springframework.web.bind.annotation.ResponseStatus;

/** Writes the response to a refused request, whether the filter, an annotation or the application refused it. */
public final class Refusals {

    private static final String TYPES = "https://iana.org/assignments/http-problem-types#";

    private final Policies policies;
    private final ApplicationCors cors;
    private final SingletonSupplier<List<RejectionHandler>> custom;
    private final FirstWarning customFailed = new FirstWarning();

    /** Creates the writer. The application's {@link RejectionHandler} is fetched on first use. */
    public Refusals(Policies policies, BeanFactory beans, @Nullable SecurityChains security) {
        this.policies = policies;
        this.cors = new ApplicationCors(beans, security);
        this.custom = SingletonSupplier.of(() -> {
            RejectionHandler handler =
                    beans.getBeanProvider(RejectionHandler.class).getIfAvailable();
            return handler == null ? List.of() : List.of(handler);
        });
    }

    /**
     * What a refusal's body says.
     *
     * @param retryAfter nanoseconds, or {@link Decision#NEVER}
     */
    record Summary(List<String> violated, long retryAfter) {}

    /** Returns the refusal that a failure is, or was caused by, unless the application has chosen another answer. */
    static @Nullable RateLimitExceededException in(Throwable failure) {
        return Causes.first(failure, Refusals::namesAnAnswer) instanceof RateLimitExceededException refusal
                ? refusal
                : null;
    }

    private static boolean namesAnAnswer(Throwable failure) {
        return failure instanceof RateLimitExceededException
                || failure instanceof ErrorResponse
                || AnnotatedElementUtils.hasAnnotation(failure.getClass(), ResponseStatus.class);
    }

    void answerInFilter(HttpServletRequest request, HttpServletResponse response, RateLimitExceededException refusal)
            throws IOException {
        if (response.isCommitted()) {
            throw refusal;
        }
        cors.apply(request, response);
        writeBody(request, response, refusal, writeHead(request, response, refusal));
    }

    Summary writeHead(HttpServletRequest request, HttpServletResponse response, RateLimitExceededException refusal) {
        Exchange exchange = Exchanges.existing(request);
        List<Claim> claims = exchange == null ? List.of() : exchange.admission.claims();
        List<String> violated = new ArrayList<>(2);
        for (Claim claim : claims) {
            if (claim.refuses() && !violated.contains(claim.policy().name())) {
                violated.add(claim.policy().name());
            }
        }
        QuotaHeaders headers = new QuotaHeaders();
        if (violated.contains(refusal.policy())) {
            headers.addAll(claims);
        } else {
            // It came from further in: a bean that the handler called, or the application's own code.
            Policy policy = policies.find(refusal.policy());
            String name = policy != null ? policy.name() : refusal.policy().replaceAll("[^A-Za-z0-9._-]", "_");
            headers.addAll(
                    claims.stream().filter(claim -> claim.policy() != policy).toList());
            headers.add(
                    name, policy != null ? policy.spec().headers() : PolicySpec.DEFAULT_HEADERS, refusal.decision());
            violated.add(name);
        }
        long retryAfter =
                Math.max(refusal.decision().waitNanos(), exchange == null ? 0 : exchange.admission.retryAfter());
        discardAnswer(response);
        response.setStatus(status(refusal).value());
        if (retryAfter != Decision.NEVER) {
            response.setHeader(HttpHeaders.RETRY_AFTER, Long.toString(QuotaHeaders.seconds(retryAfter)));
        }
        headers.writeTo(response);
        return new Summary(violated, retryAfter);
    }

    /** A handler may have begun its answer before it was refused, and no cache may serve a refusal to others. */
    private static void discardAnswer(HttpServletResponse response) {
        response.resetBuffer();
        if (response.containsHeader(HttpHeaders.CONTENT_LENGTH)) {
            response.setContentLength(-1);
        }
        if (response.containsHeader(HttpHeaders.CACHE_CONTROL) || response.containsHeader(HttpHeaders.EXPIRES)) {
            response.setHeader(HttpHeaders.CACHE_CONTROL, "no-store");
        }
    }

    void writeBody(
            HttpServletRequest request,
            HttpServletResponse response,
            RateLimitExceededException refusal,
            Summary summary)
            throws IOException {
        for (RejectionHandler handler : custom.obtain()) {
            try {
                handler.handle(request, response, refusal);
                return;
            } catch (IOException | RuntimeException e) {
                customFailed.log("The RejectionHandler threw, so the default body is sent", e);
            }
        }
        if (response.isCommitted()) {
            return;
        }
        String problem = problem(refusal, summary);
        response.resetBuffer();
        response.setStatus(status(refusal).value());
        response.setContentType(MediaType.APPLICATION_PROBLEM_JSON_VALUE);
        response.setContentLength(problem.length());
        try {
            response.getOutputStream().write(problem.getBytes(StandardCharsets.US_ASCII));
        } catch (IllegalStateException writerInUse) {
            response.getWriter().write(problem);
        }
    }

    /** Policy names need no escaping, and nothing else here comes from outside. */
    private static String problem(RateLimitExceededException refusal, Summary summary) {
        HttpStatus status = status(refusal);
        String cause = refusal.storeUnavailable() ? "The rate limit cannot be checked" : "The rate limit is exceeded";
        String advice = summary.retryAfter() == Decision.NEVER
                ? "Waiting will not help."
                : "Retry in " + QuotaHeaders.seconds(summary.retryAfter()) + " s.";
        return "{\"type\":\"" + TYPES + (refusal.storeUnavailable() ? "temporary-reduced-capacity" : "quota-exceeded")
                + "\",\"title\":\"" + status.getReasonPhrase() + "\",\"status\":" + status.value()
                + ",\"detail\":\"" + cause + ". " + advice
                + "\",\"violated-policies\":[\"" + String.join("\",\"", summary.violated()) + "\"]}";
    }

    private static HttpStatus status(RateLimitExceededException refusal) {
        return refusal.storeUnavailable() ? HttpStatus.SERVICE_UNAVAILABLE : HttpStatus.TOO_MANY_REQUESTS;
    }
}
