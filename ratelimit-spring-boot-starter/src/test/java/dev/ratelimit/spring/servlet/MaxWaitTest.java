package dev.ratelimit.spring.servlet;

import static dev.ratelimit.spring.servlet.SecuredApp.retryAfter;
import static dev.ratelimit.spring.support.GatedTime.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.Algorithm;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.GatedTime;
import dev.ratelimit.spring.support.TestApp;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.net.http.HttpClient;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

class MaxWaitTest {

    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private static TestApp app;

    private final GatedTime time = app.bean(GatedTime.class);

    @RestController
    static class Handlers {

        @GetMapping("/**")
        String any() {
            return "ok";
        }

        @GetMapping("/aspect/token-bucket")
        @RateLimited(value = "1/min", maxWait = "150s", name = "aspect-token-bucket")
        void token() {}

        @GetMapping("/aspect/leaky-bucket")
        @RateLimited(
                value = "1/min",
                algorithm = Algorithm.LEAKY_BUCKET,
                maxWait = "150s",
                name = "aspect-leaky-bucket")
        void leaky() {}

        @GetMapping("/aspect/fixed-window")
        @RateLimited(value = "1/min fixed-window", maxWait = "150s", name = "aspect-fixed-window")
        void fixed() {}

        @GetMapping("/aspect/sliding-window")
        @RateLimited(value = "1/min sliding-window", maxWait = "150s", name = "aspect-sliding-window")
        void sliding() {}

        @GetMapping("/aspect/sliding-counter")
        @RateLimited(value = "1/min sliding-counter", maxWait = "150s", name = "aspect-sliding-counter")
        void counter() {}
    }

    @BeforeAll
    static void start() {
        List<String> properties = new ArrayList<>(policy("even", "/even", "5/s leaky-bucket", ""));
        properties.addAll(policy("crowd", "/crowd", "1/s", "1h"));
        for (String name :
                List.of("token-bucket", "leaky-bucket", "fixed-window", "sliding-window", "sliding-counter")) {
            properties.addAll(policy("filter-" + name, "/filter/" + name, "1/min " + name, "150s"));
        }
        app = TestApp.start(List.of(Handlers.class, GatedTime.class), properties.toArray(String[]::new));
    }

    private static List<String> policy(String name, String path, String limit, String maxWait) {
        return Stream.of(".paths=" + path, ".limit=" + limit, ".max-wait=" + maxWait)
                .map(setting -> "ratelimit.policies." + name + setting)
                .toList();
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @AfterEach
    void goToTheStartOfAnotherDay() {
        long day = Duration.ofDays(1).toNanos();
        time.advance(Duration.ofNanos(2 * day - time.epochNanos() % day));
        time.awaitSleepers(0);
    }

    static List<CompletableFuture<HttpResponse<String>>> atOnce(TestApp server, int count, String path) {
        return Stream.generate(
                        () -> CLIENT.sendAsync(server.request(path).build(), HttpResponse.BodyHandlers.ofString()))
                .limit(count)
                .toList();
    }

    private static List<HttpResponse<String>> awaitAnswers(
            List<CompletableFuture<HttpResponse<String>>> sent, int count) {
        until(() -> sent.stream().filter(CompletableFuture::isDone).count() == count);
        return sent.stream()
                .filter(CompletableFuture::isDone)
                .map(CompletableFuture::join)
                .toList();
    }

    @Test
    void aLeakyBucketLetsRequestsOutEvenlyAndRefusesTheRestAtOnce() {
        var sent = atOnce(app, 10, "/even");
        assertThat(awaitAnswers(sent, 5))
                .map(HttpResponse::statusCode)
                .containsExactlyInAnyOrder(200, 429, 429, 429, 429);
        time.awaitSleepers(5);

        for (int left = 5; left > 0; left--) {
            time.advance(Duration.ofMillis(199));
            time.awaitSleepers(left);
            time.advance(Duration.ofMillis(1));
            awaitAnswers(sent, 11 - left);
        }

        assertThat(awaitAnswers(sent, 10))
                .filteredOn(response -> response.statusCode() == 200)
                .hasSize(6);
    }

    @ParameterizedTest
    @CsvSource({
        "filter, token-bucket, 2, 180, 30", "aspect, token-bucket, 2, 180, 30",
        "filter, leaky-bucket, 2, 180, 30", "aspect, leaky-bucket, 2, 180, 30",
        "filter, fixed-window, 2, 180, 30", "aspect, fixed-window, 2, 180, 30",
        "filter, sliding-window, 2, 180, 30", "aspect, sliding-window, 2, 180, 30",
        "filter, sliding-counter, 1, 120, 90", "aspect, sliding-counter, 1, 120, 90"
    })
    void everyAlgorithmQueuesUpToMaxWaitAndTimesIt(
            String where, String algorithm, int queued, double waited, String retryAfter) {
        String path = "/" + where + "/" + algorithm;
        assertThat(app.get(path).statusCode()).isEqualTo(200);
        var sent = atOnce(app, queued, path);
        time.awaitSleepers(queued);

        assertThat(retryAfter(app.get(path))).isEqualTo(retryAfter);
        time.advance(Duration.ofMinutes(2));

        assertThat(awaitAnswers(sent, queued)).map(HttpResponse::statusCode).containsOnly(200);
        Timer waits = app.bean(MeterRegistry.class)
                .get("ratelimit.wait")
                .tag("policy", where + "-" + algorithm)
                .timer();
        assertThat(waits.count()).isEqualTo(queued);
        assertThat(waits.totalTime(TimeUnit.SECONDS)).isCloseTo(waited, within(0.001));
    }

    @Test
    void anInterruptedWaiterGetsA429AndGivesItsPermitBack() {
        app.get("/even");
        var sent = atOnce(app, 1, "/even");

        time.awaitSleepers(1).get(0).interrupt();

        assertThat(sent.get(0).join().statusCode()).isEqualTo(429);
        assertThat(retryAfter(sent.get(0).join())).isEqualTo("1");
        time.advance(Duration.ofMillis(200));
        assertThat(app.bean(RateLimiters.class).policy("even").tryAcquire("ip=127.0.0.1"))
                .isTrue();
    }

    @Test
    void oneClientsQueueLeavesPlacesForAnotherPolicysClients() {
        app.get("/crowd");
        var flood = atOnce(app, 60, "/crowd");
        awaitAnswers(flood, 35);

        var others = atOnce(app, 4, "/even");
        time.awaitSleepers(25 + 3);
        time.advance(Duration.ofSeconds(1));

        assertThat(awaitAnswers(others, 4)).map(HttpResponse::statusCode).containsOnly(200);
    }

    @Test
    void fiveHundredClientsOnALimitedRouteLeaveOtherRoutesAnswering() {
        app.get("/crowd");
        var sent = atOnce(app, 500, "/crowd");

        assertThat(awaitAnswers(sent, 475)).map(SecuredApp::retryAfter).containsOnly("1");
        time.awaitSleepers(25);
        assertThat(app.get("/free").statusCode()).isEqualTo(200);

        time.advance(Duration.ofSeconds(50));
        assertThat(awaitAnswers(sent, 500))
                .filteredOn(response -> response.statusCode() == 200)
                .hasSize(25);
    }
}
