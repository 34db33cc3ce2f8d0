package dev.ratelimit.spring.client;

import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.Reservation;
import java.io.IOException;
import java.io.InterruptedIOException;
import org.springframework.http.HttpRequest;
import org.springframework.http.client.ClientHttpRequestExecution;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.http.client.ClientHttpResponse;

/**
 * Limits the calls of a {@code RestClient} or {@code RestTemplate}, with a budget for each host.
 *
 * <p>A call waits for up to the policy's {@code max-wait}, and is then refused with an {@linkplain
 * RateLimitExceededException#outgoing outgoing} exception. A 429 or 503 with {@code Retry-After} blocks its host for that
 * long, and for an hour at most. No call is repeated.
 */
public final class RateLimitInterceptor implements ClientHttpRequestInterceptor {
    private final KeyedRateLimiter limiter;

    /**
     * Creates an interceptor.
     *
     * @throws IllegalArgumentException if there is no such policy
     */
    public RateLimitInterceptor(RateLimiters limiters, String policy) {
        this.limiter = limiters.policy(policy);
    }

    @Override
    public ClientHttpResponse intercept(HttpRequest request, byte[] body, ClientHttpRequestExecution execution)
            throws IOException {
        OutgoingCall call = new OutgoingCall(limiter, request.getURI());
        Reservation reservation = reserve(call);
        ClientHttpResponse response = null;
        try {
            response = new ReservedResponse(execution.execute(request, body), reservation);
            call.answered(response.getStatusCode(), response.getHeaders(), true);
            return response;
        } catch (IOException | RuntimeException | Error e) {
            if (response != null) {
                response.close();
            }
            reservation.close();
            throw e;
        }
    }

    private static Reservation reserve(OutgoingCall call) throws InterruptedIOException {
        try {
            return call.reserve();
        } catch (RateLimitExceededException refusal) {
            throw refusal.asOutgoing();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted while waiting for a rate limit");
        }
    }
}
