package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static dev.ratelimit.spring.store.shared.Instances.successes;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.RedisServer;
import dev.ratelimit.spring.support.Relay;
import dev.ratelimit.spring.support.TestApp;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** An application with three policies on one path, and Redis 20 ms away. */
class RoundTripsTest {

    private static final RedisInstances instances = new RedisInstances();

    private static Relay relay;
    private static TestApp app;

    @BeforeAll
    static void start() throws IOException {
        RedisServer redis = instances.own(RedisServer.start());
        relay = instances.own(new Relay(redis.port(), ofMillis(20)));
        String policy = "ratelimit.policies.";
        app = instances.own(TestApp.start(
                List.of(RedisApplicationTest.Api.class),
                "spring.data.redis.url=redis://127.0.0.1:" + relay.port(),
                "ratelimit.store=redis",
                "ratelimit.on-store-failure=deny",
                "ratelimit.redis.timeout=60s",
                policy + "client.paths=/three,/two",
                policy + "client.key=header:X-Client",
                policy + "client.limit=10/day",
                policy + "address.paths=/three",
                policy + "address.key=ip",
                policy + "address.limit=100/day sliding-window",
                policy + "everyone.paths=/three",
                policy + "everyone.key=global",
                policy + "everyone.limit=1000/day",
                policy + "scarce.paths=/two",
                policy + "scarce.key=global",
                policy + "scarce.limit=1/day"));
        // The first call also loads the script.
        assertThat(app.get("/three", "X-Client", "first").statusCode()).isEqualTo(200);
    }

    @AfterAll
    static void stop() throws Exception {
        instances.close();
    }

    @Test
    void eightClientsTakeOneRoundTripEachAndNoneWaitsForAnothers() {
        long before = RedisInstances.scriptCalls(relay);
        CompletableFuture<Long> allSent = CompletableFuture.supplyAsync(() -> eventually()
                .atMost(ofSeconds(30))
                .until(() -> RedisInstances.scriptCalls(relay) - before, calls -> calls >= 8));
        relay.withholdRepliesUntil(allSent.exceptionally(timeout -> 0L));

        long served = successes(
                8, 1, client -> app.get("/three", "X-Client", "client" + client).statusCode() == 200);

        assertThat(allSent).as("eight calls before the first reply").isCompletedWithValue(8L);
        assertThat(served).isEqualTo(8);
        assertThat(RedisInstances.scriptCalls(relay) - before).isEqualTo(8);
    }

    @Test
    void aRefusalByTheSecondPolicyTakesOneRoundTripAndCostsNothing() {
        assertThat(app.get("/two", "X-Client", "early").statusCode()).isEqualTo(200);
        long before = RedisInstances.scriptCalls(relay);

        assertThat(app.get("/two", "X-Client", "late").statusCode()).isEqualTo(429);

        assertThat(RedisInstances.scriptCalls(relay) - before).isOne();
        assertThat(app.bean(RateLimiters.class)
                        .policy("client")
                        .decide("late", 0)
                        .remaining())
                .isEqualTo(10);
    }
}
