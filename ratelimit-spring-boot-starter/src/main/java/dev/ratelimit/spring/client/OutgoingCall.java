package dev.ratelimit.spring.client;

import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.Reservation;
import dev.ratelimit.spring.engine.PolicyLimiter;
import java.net.URI;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;

/**
 * One call to another service, whichever client makes it. The limiter is not a {@link PolicyLimiter} when limiting is
 * disabled or a test supplies its own.
 */
final class OutgoingCall {
    private final KeyedRateLimiter limiter;
    private final String host;

    OutgoingCall(KeyedRateLimiter limiter, URI uri) {
        this.limiter = limiter;
        // A name with an underscore is no host to URI, though some clients can call it.
        String name = uri.getHost() != null
                ? uri.getHost()
                : String.valueOf(uri.getAuthority()).replaceAll("^.*@|:\\d*$", "");
        this.host = name.toLowerCase(Locale.ROOT);
    }

    /** Waits for its turn, or throws a {@link RateLimitExceededException}. */
    Reservation reserve() throws InterruptedException {
        return limiter instanceof PolicyLimiter policy ? policy.reserveAsConfigured(host) : limiter.reserve(host, 1);
    }

    CompletableFuture<Reservation> reserveAsync(Executor afterWait) {
        return limiter instanceof PolicyLimiter policy
                ? policy.reserveAsyncAsConfigured(host, afterWait)
                : limiter.reserveAsync(host, 1, Duration.ZERO).toCompletableFuture();
    }

    /**
     * Blocks the host for as long as its answer asks.
     *
     * @param mayWait whether this thread may wait for the store
     */
    void answered(HttpStatusCode status, HttpHeaders headers, boolean mayWait) {
        if (status.isSameCodeAs(HttpStatus.TOO_MANY_REQUESTS) || status.isSameCodeAs(HttpStatus.SERVICE_UNAVAILABLE)) {
            RetryAfter.of(headers).ifPresent(wait -> {
                if (!mayWait && limiter instanceof PolicyLimiter policy) {
                    policy.sendBlock(host, wait);
                } else {
                    limiter.block(host, wait);
                }
            });
        }
    }
}
