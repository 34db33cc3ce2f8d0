package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.redis.RedisInstances.scriptCalls;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.KeyLimitedEvent;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.support.RedisServer;
import dev.ratelimit.spring.support.TestApp;
import io.micrometer.core.instrument.MeterRegistry;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.event.EventListener;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Two instances of a web application on one Redis. */
@ExtendWith(OutputCaptureExtension.class)
class RedisApplicationTest {

    private static final RedisInstances instances = new RedisInstances();

    private static RedisServer redis;
    private static TestApp first;
    private static TestApp second;

    @RestController
    static class Api {

        @GetMapping("/annotated")
        @RateLimited(value = "2/h", name = "annotated")
        String annotated() {
            return "ok";
        }

        @GetMapping("/{anything}")
        String anything() {
            return "ok";
        }
    }

    /** The example of docs/annotation.md, and a listener. */
    @RestController
    static class Webhooks {

        final List<KeyLimitedEvent> events = new CopyOnWriteArrayList<>();
        private final KeyedRateLimiter limiter;

        Webhooks(RateLimiters limiters) {
            this.limiter = limiters.policy("webhooks");
        }

        @GetMapping("/deliver")
        void deliver() {
            Decision decision = limiter.decide("customer", 1);
            if (!decision.allowed()) {
                throw new RateLimitExceededException("webhooks", decision);
            }
        }

        @EventListener
        void on(KeyLimitedEvent event) {
            events.add(event);
        }
    }

    @BeforeAll
    static void start() {
        redis = instances.own(RedisServer.start());
        first = instances.own(instance());
        second = instances.own(instance());
    }

    private static TestApp instance() {
        String policy = "ratelimit.policies.";
        return TestApp.start(
                List.of(Api.class, Webhooks.class),
                redis.property(),
                "spring.application.name=shop",
                "management.endpoints.web.exposure.include=*",
                "management.endpoint.health.show-details=always",
                "ratelimit.store=redis",
                "ratelimit.redis.timeout=30s",
                policy + "keyed.paths=/keyed",
                policy + "keyed.key=header:X-Api-Key",
                policy + "keyed.limit=2/h",
                policy + "strict.paths=/strict",
                policy + "strict.limit=1000/s",
                policy + "strict.on-store-failure=deny",
                policy + "webhooks.limit=1/h",
                policy + "webhooks.on-store-failure=deny",
                policy + "user.paths=/user-spent,/all-spent",
                policy + "user.key=route,ip",
                policy + "user.limit=3/h",
                policy + "roomy.paths=/user-spent",
                policy + "roomy.key=global",
                policy + "roomy.limit=100/h",
                policy + "tight.paths=/all-spent",
                policy + "tight.key=global",
                policy + "tight.limit=2/h");
    }

    @AfterAll
    static void stop() throws Exception {
        instances.close();
    }

    @Test
    void anAnnotationHoldsAcrossInstances() {
        assertThat(List.of(first, second, first, second))
                .map(app -> app.get("/annotated").statusCode())
                .containsExactly(200, 200, 429, 429);
    }

    @Test
    void anApiKeyIsCountedButShowsNowhere(CapturedOutput log) {
        String secret = "sk-live-51Hx9";
        List<HttpResponse<String>> responses = List.of(
                first.get("/keyed", "X-Api-Key", secret),
                second.get("/keyed", "X-Api-Key", secret),
                first.get("/keyed", "X-Api-Key", secret),
                first.get("/actuator/ratelimits/keyed"));
        String name = "ratelimit:shop:v1:keyed:" + Fingerprint.of(secret);

        assertThat(responses).map(HttpResponse::statusCode).containsExactly(200, 200, 429, 200);
        assertThat(responses)
                .allSatisfy(response ->
                        assertThat(response.headers().map() + response.body()).doesNotContain(secret));
        assertThat(redis.cli("keys", "*")).contains(name).doesNotContain(secret);
        assertThat(redis.cli("hgetall", name)).contains("state").doesNotContain(secret);
        assertThat(first.bean(MeterRegistry.class).getMeters())
                .map(meter -> meter.getId().toString())
                .noneMatch(id -> id.contains(secret));
        assertThat(log).doesNotContain(secret);
    }

    /** Of two policies on a path, the first refuses in one case and the second in the other. */
    @ParameterizedTest
    @ValueSource(strings = {"/user-spent", "/all-spent"})
    void aRefusedFloodDoesNotReachRedisThroughAnotherPolicy(String path) {
        IntStream.range(0, 5).forEach(i -> first.get(path));
        long before = scriptCalls(redis);
        long start = System.nanoTime();

        assertThat(IntStream.range(0, 200).map(i -> first.get(path).statusCode()))
                .containsOnly(429);

        long calls = scriptCalls(redis) - before;
        long seconds = Duration.ofNanos(System.nanoTime() - start).toSeconds() + 1;
        // Each second, one call for the flood, and one by each instance that looks for changed limits.
        assertThat(calls).isLessThanOrEqualTo(3 * seconds);
    }

    @Test
    void anOutageShowsInMetersAndHealthAndTakesNothingOutOfService() {
        MeterRegistry meters = first.bean(MeterRegistry.class);
        assertThat(first.get("/strict").statusCode()).isEqualTo(200);
        assertThat(meters.get("ratelimit.store.calls")
                        .tag("store", "redis")
                        .timer()
                        .count())
                .isPositive();

        redis.kill();
        try {
            HttpResponse<String> denied = first.get("/strict");
            assertThat(denied.statusCode()).isEqualTo(503);
            assertThat(denied.headers().firstValue("Retry-After")).hasValue("1");
            assertThat(IntStream.range(0, 3)
                            .map(i -> first.get("/keyed", "X-Api-Key", "k").statusCode()))
                    .containsExactly(200, 200, 429);
            assertThat(meters.get("ratelimit.store.degraded").gauge().value()).isOne();
            assertThat(meters.get("ratelimit.store.failures").functionCounter().count())
                    .isGreaterThanOrEqualTo(4);
            assertThat(first.get("/actuator/health").statusCode()).isEqualTo(200);
            assertThat(first.get("/actuator/health/rateLimitStore").body()).contains("\"degraded\":true", "\"UP\"");
        } finally {
            restartRedis();
        }
        assertThat(meters.get("ratelimit.store.degraded").gauge().value()).isZero();
        assertThat(first.get("/actuator/health/rateLimitStore").body()).contains("\"degraded\":false");
    }

    private static void restartRedis() {
        redis.restart();
        eventually().until(() -> first.get("/strict").statusCode() == 200);
        eventually().until(() -> second.get("/strict").statusCode() == 200);
    }

    @Test
    void codeThatIsDeniedInAnOutageLearnsWhyAndNoKeyIsBlamed() {
        Webhooks webhooks = first.bean(Webhooks.class);
        webhooks.events.clear();

        redis.kill();
        try {
            assertThat(webhooks.limiter.tryAcquire("customer")).isFalse();
            assertThat(webhooks.limiter.decide("customer", 1).storeUnavailable())
                    .isTrue();
            assertThat(first.get("/deliver").statusCode()).isEqualTo(503);
            assertThat(first.get("/actuator/ratelimits/webhooks").body()).contains("\"topRejected\":[]");
            assertThat(webhooks.events).isEmpty();
        } finally {
            restartRedis();
        }

        assertThat(IntStream.range(0, 2).map(i -> first.get("/deliver").statusCode()))
                .containsExactly(200, 429);
        assertThat(webhooks.events).map(KeyLimitedEvent::key).containsExactly("customer");
    }
}
