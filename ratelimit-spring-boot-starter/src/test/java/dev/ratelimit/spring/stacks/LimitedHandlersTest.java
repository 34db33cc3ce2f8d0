package dev.ratelimit.spring.stacks;

import static dev.ratelimit.spring.servlet.SecuredApp.retryAfter;
import static dev.ratelimit.spring.servlet.SecuredApp.statuses;
import static dev.ratelimit.spring.support.GatedTime.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.KeyUsage;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.OpenRequest;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;

/** Annotated handlers of each kind, with their queues, slots, costs and answers. */
@ParameterizedClass
@EnumSource(Stack.class)
class LimitedHandlersTest {

    private static TestApp app;

    @Parameter
    Stack stack;

    private static final AtomicInteger CALLS = new AtomicInteger();
    private static volatile Sinks.Many<String> events = Sinks.many().replay().all();

    @RestController
    static class Handlers {
        @GetMapping("/plain")
        @RateLimited(policy = "queue")
        String plain(@RequestParam String name) {
            CALLS.incrementAndGet();
            return name;
        }

        @GetMapping("/plain-by-argument")
        @RateLimited(policy = "queue", key = "#name")
        ResponseEntity<String> plainByArgument(@RequestParam String name) {
            CALLS.incrementAndGet();
            return ResponseEntity.ok(name);
        }

        @GetMapping("/mono")
        @RateLimited(policy = "queue", key = "#name")
        Mono<String> mono(@RequestParam String name) {
            CALLS.incrementAndGet();
            return Mono.just(name);
        }

        @GetMapping(path = "/flux", produces = "text/plain")
        @RateLimited(policy = "queue")
        Flux<String> flux(@RequestParam String name) {
            CALLS.incrementAndGet();
            return Flux.just(name);
        }

        @GetMapping("/future")
        @RateLimited(policy = "queue", key = "#name")
        CompletableFuture<String> future(@RequestParam String name) {
            CALLS.incrementAndGet();
            return CompletableFuture.completedFuture(name);
        }

        @GetMapping("/both")
        @RateLimited(policy = "both")
        Mono<String> both() {
            return Mono.just("ok");
        }

        @GetMapping(path = "/stream", produces = "text/event-stream")
        @RateLimited(name = "stream", value = "1 concurrent")
        Flux<String> stream() {
            return events.asFlux().startWith("open");
        }

        @GetMapping("/cost/plain")
        @RateLimited(policy = "tokens", actualCost = "#result.length()")
        String plainCost() {
            return "seven77";
        }

        @GetMapping("/cost/mono")
        @RateLimited(policy = "tokens", actualCost = "#result.length()")
        Mono<String> monoCost() {
            return Mono.just("seven77");
        }

        @GetMapping("/fallback/plain")
        @RateLimited(value = "1/h", fallback = "stale")
        String fresh() {
            return "fresh";
        }

        String stale() {
            return "stale";
        }

        @GetMapping("/fallback/mono")
        @RateLimited(value = "1/h", fallback = "staleMono")
        Mono<String> freshMono() {
            return Mono.just("fresh");
        }

        Mono<String> staleMono() {
            return Mono.just("stale");
        }

        @GetMapping({"/missing", "/page"})
        ResponseEntity<Void> missing(@RequestParam int status) {
            return ResponseEntity.status(status).build();
        }
    }

    @RestController
    static class WithOwnAnswer {
        @GetMapping("/named")
        @RateLimited(name = "named", value = "1/h")
        Mono<String> named() {
            return Mono.just("ok");
        }

        @ExceptionHandler
        String refused(RateLimitExceededException refusal) {
            return "no more " + refusal.policy();
        }
    }

    @RestControllerAdvice(assignableTypes = {Handlers.class, WithOwnAnswer.class})
    static class CatchAll {
        @ExceptionHandler
        ResponseEntity<String> any(Exception failure) {
            return ResponseEntity.status(500).body("caught");
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Stack stack) {
        app = TestApp.start(
                stack,
                List.of(Handlers.class, WithOwnAnswer.class, CatchAll.class, TestApp.StoppedClock.class),
                "spring.mustache.prefix=classpath:/dev/ratelimit/spring/servlet/by-status/",
                "management.endpoints.web.exposure.include=ratelimits",
                "management.endpoint.ratelimits.access=unrestricted",
                "ratelimit.policies.queue.limit=1/min",
                "ratelimit.policies.queue.key=param:name",
                "ratelimit.policies.queue.max-wait=90s",
                "ratelimit.policies.both.paths=/both",
                "ratelimit.policies.both.limit=2/h",
                "ratelimit.policies.tokens.limit=100/h",
                "ratelimit.policies.tokens.key=global",
                "ratelimit.policies.page.paths=/page",
                "ratelimit.policies.page.limit=1/15m",
                "ratelimit.policies.missing.paths=/missing",
                "ratelimit.policies.missing.limit=2/h",
                "ratelimit.policies.missing.count-only=404");
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    @BeforeEach
    void reset() {
        app.bean(RateLimiters.class).resetAll();
        CALLS.set(0);
    }

    private static KeyUsage.Quota quota(String policy, String key) {
        return app.bean(RateLimiters.class).policy(policy).usage(key).quotas().get(0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/plain", "/plain-by-argument", "/mono", "/flux", "/future"})
    void aHandlerRunsOnceForEachAdmittedRequestAndNotAtAllForARefusedOne(String path) {
        assertThat(app.get(path + "?name=ann").body()).isEqualTo("ann");
        app.bean(RateLimiters.class).policy("queue").charge("ann", 1);

        var refused = app.get(path + "?name=ann");

        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(retryAfter(refused)).isEqualTo("30");
        assertThat(refused.headers().allValues("Content-Type")).containsExactly("application/problem+json");
        assertThat(app.get(path + "?name=bob").headers().firstValue("X-RateLimit-Remaining"))
                .hasValue("0");
        assertThat(CALLS).hasValue(2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/plain", "/plain-by-argument", "/mono", "/flux", "/future"})
    void aQueuedHandlerRunsWhenItsTurnComes(String path) {
        assumeTrue(stack == Stack.WEBFLUX, "A thread that sleeps moves this clock. MaxWaitTest has one that does not");
        app.get(path + "?name=ann");
        var queued = CompletableFuture.supplyAsync(() -> app.get(path + "?name=ann"));
        until(() -> quota("queue", "ann").resetAfterSeconds() == 120);
        assertThat(CALLS).hasValue(1);

        app.bean(ManualTimeSource.class).advance(Duration.ofMinutes(1));

        assertThat(queued.join().body()).isEqualTo("ann");
        assertThat(queued.join().headers().firstValue("RateLimit")).isPresent();
        assertThat(CALLS).hasValue(2);
    }

    @Test
    void aPolicyOnThePathAndOnTheHandlerIsChargedOnce() {
        assertThat(statuses(3, () -> app.get("/both"))).containsExactly(200, 200, 429);
    }

    @Test
    void aSlotLastsUntilTheStreamEnds() {
        events = Sinks.many().replay().all();
        try (OpenRequest first = new OpenRequest(app, "/stream")) {
            assertThat(first.status()).isEqualTo(200);
            assertThat(app.get("/stream").statusCode()).isEqualTo(429);
            events.emitComplete(Sinks.EmitFailureHandler.FAIL_FAST);
            until(() -> app.get("/stream").statusCode() == 200);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"/cost/plain", "/cost/mono"})
    void theTrueCostReplacesTheEstimate(String path) {
        app.get(path);

        assertThat(quota("tokens", "global").remaining()).isEqualTo(93);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/fallback/plain", "/fallback/mono"})
    void aFallbackAnswersInPlaceOfARefusal(String path) {
        assertThat(List.of(app.get(path).body(), app.get(path).body())).containsExactly("fresh", "stale");
    }

    @Test
    void aHandlerWhoseArgumentsCannotBeReadCostsNothingAndItsFailureIsTheApplications() {
        assertThat(app.get("/plain").body()).isEqualTo("caught");

        until(() -> quota("queue", "ip=127.0.0.1").remaining() == 1);
    }

    @Test
    void onlyTheListedStatusesCount() {
        assertThat(statuses(4, () -> app.get("/missing?status=200"))).containsOnly(200);
        assertThat(statuses(3, () -> app.get("/missing?status=404"))).containsExactly(404, 404, 429);
    }

    @Test
    void anExceptionHandlerThatNamesTheRefusalWritesItsBody() {
        app.get("/named");
        var refused = app.get("/named");

        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(retryAfter(refused)).isEqualTo("3600");
        assertThat(refused.body()).isEqualTo("no more named");
    }

    @Test
    void aBrowserGetsTheApplicationsOwnPageWithTheWait() {
        app.get("/page?status=200");
        var refused = app.get("/page?status=200", "Accept", "text/html");

        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.body()).contains("15 minutes").doesNotContain("color-scheme");
    }

    private static HttpResponse<String> write(String target, String json) {
        return TestApp.send(app.request("/actuator/ratelimits/" + target, "Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(json)));
    }

    @Test
    void theEndpointChangesALimit() {
        assertThat(write("both", "{\"limit\":\"0/s\"}").statusCode()).isEqualTo(200);
        assertThat(app.get("/both").statusCode()).isEqualTo(429);
        assertThat(write("both", "{\"limit\":\"2/h\"}").statusCode()).isEqualTo(200);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        both               | {"limit":"0/s","teir":"a"}                               | no field 'teir'
        tokens             | {"limit":"0/s","policyName":"both"}                          | no field 'policyName'
        both               | {"limit":["0/s"]}                                        | must be a JSON object
        """)
    void aDoubtfulWriteToTheEndpointChangesNothing(String target, String json, String reason) {
        var refused = write(target, json);

        assertThat(refused.statusCode()).isEqualTo(400);
        assertThat(refused.body()).contains(reason);
        assertThat(app.get("/both").statusCode()).isEqualTo(200);
    }
}
