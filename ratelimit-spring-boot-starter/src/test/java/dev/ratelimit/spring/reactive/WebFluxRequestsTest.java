package dev.ratelimit.spring.reactive;

import static dev.ratelimit.spring.servlet.SecuredApp.form;
import static dev.ratelimit.spring.servlet.SecuredApp.newAddress;
import static dev.ratelimit.spring.servlet.SecuredApp.statuses;
import static dev.ratelimit.spring.support.GatedTime.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.KeyUsage;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.autoconfigure.RateLimitAutoConfiguration;
import dev.ratelimit.spring.support.OpenRequest;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import dev.ratelimit.spring.web.KeyResolver;
import dev.ratelimit.spring.web.RejectionHandler;
import dev.ratelimit.spring.web.TierResolver;
import java.io.ByteArrayInputStream;
import java.lang.reflect.Proxy;
import java.net.http.HttpRequest;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.aop.support.AopUtils;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ReactiveWebApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.annotation.Bean;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.function.server.RouterFunction;
import org.springframework.web.reactive.function.server.RouterFunctions;
import org.springframework.web.reactive.function.server.ServerResponse;
import org.springframework.web.server.WebFilter;
import reactor.core.publisher.Mono;

/** What only WebFlux has. The tests in {@code stacks} have all that it shares with servlet applications. */
class WebFluxRequestsTest {

    private static TestApp app;

    static class Reports {
        @RateLimited(name = "reports", value = "1/h", key = "bean:tenant")
        public Mono<String> build() {
            return Mono.just("report");
        }
    }

    @RestController
    static class Handlers {
        private final Reports reports;
        private final RateLimiters limiters;

        Handlers(Reports reports, RateLimiters limiters) {
            this.reports = reports;
            this.limiters = limiters;
        }

        @RequestMapping({"/tenants", "/tiers", "/queue", "/login", "/custom"})
        String ok() {
            return "ok";
        }

        @PostMapping("/shadow")
        Mono<String> length(ServerHttpRequest request) {
            return DataBufferUtils.join(request.getBody()).map(body -> {
                int length = body.readableByteCount();
                DataBufferUtils.release(body);
                return String.valueOf(length);
            });
        }

        @GetMapping("/never")
        Mono<String> never() {
            return Mono.never();
        }

        @GetMapping("/report")
        Mono<String> report() {
            return Mono.delay(Duration.ofMillis(1)).then(reports.build());
        }

        @GetMapping("/settles")
        @RateLimited(policy = "tokens")
        String settles() {
            limiters.reservation("tokens").settle(30);
            return "ok";
        }

        @Bean
        RouterFunction<ServerResponse> routes() {
            return RouterFunctions.route()
                    .GET("/functional", request -> reports.build().flatMap(ServerResponse.ok()::bodyValue))
                    .build();
        }

        @Bean
        ReactiveTierResolver plan() {
            return (exchange, policy) ->
                    Mono.justOrEmpty(exchange.getRequest().getHeaders().getFirst("X-Plan"));
        }

        @Bean
        ReactiveRejectionHandler ownBody() {
            return (exchange, refusal) -> {
                ServerHttpResponse response = exchange.getResponse();
                return refusal.policy().equals("custom")
                        ? response.writeWith(
                                Mono.just(response.bufferFactory().wrap("later".getBytes(StandardCharsets.UTF_8))))
                        : Mono.error(new IllegalStateException("No body for this policy"));
            };
        }

        @Bean
        WebFilter withoutLanguage() {
            return (exchange, chain) -> {
                String path = exchange.getRequest().getPath().value();
                return chain.filter(
                        path.startsWith("/de/")
                                ? exchange.mutate()
                                        .request(request -> request.path(path.substring(3)))
                                        .build()
                                : exchange);
            };
        }
    }

    @BeforeAll
    static void start() {
        app = TestApp.startBare(
                Stack.WEBFLUX,
                List.of(Examples.class, Handlers.class, Reports.class, TestApp.StoppedClock.class),
                """
                max-waiting=2
                policies.tokens.paths=POST /chat
                policies.tokens.key=global
                policies.tokens.limit=100/h
                policies.tenants.paths=/tenants
                policies.tenants.key=bean:tenant
                policies.tenants.limit=1/h
                policies.tiers.paths=/tiers
                policies.tiers.limit=1/h
                policies.tiers.tiers.gold.limit=3/h
                policies.queue.paths=/queue
                policies.queue.key=global
                policies.queue.limit=1/min
                policies.queue.max-wait=1h
                policies.slot.paths=/never
                policies.slot.key=global
                policies.slot.limit=1 concurrent
                policies.a-trial.paths=/shadow, /login
                policies.a-trial.key=param:username
                policies.a-trial.limit=9/h
                policies.a-trial.mode=shadow
                policies.login.paths=/login
                policies.login.key=param:username
                policies.login.limit=1/h
                policies.custom.paths=/custom
                policies.custom.limit=0/s
                """.lines().map("ratelimit."::concat).toArray(String[]::new));
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @BeforeEach
    void reset() {
        app.bean(RateLimiters.class).resetAll();
    }

    private static KeyUsage.Quota quota(String policy) {
        return app.bean(RateLimiters.class)
                .policy(policy)
                .usage("global")
                .quotas()
                .get(0);
    }

    @Test
    void aHandlerSettlesWhatItsRequestHasPaid() {
        TestApp.send(app.request("/chat").POST(HttpRequest.BodyPublishers.ofString("why")));
        assertThat(quota("tokens").remaining()).isEqualTo(91);

        app.get("/settles");
        assertThat(quota("tokens").remaining()).isEqualTo(61);
    }

    @Test
    void resolversChooseTheKeyItsLimitsAndTheTier() {
        assertThat(statuses(4, () -> app.get("/tenants", "X-Api-Key", "acme-" + newAddress())))
                .containsExactly(200, 200, 200, 429);
        assertThat(statuses(2, () -> app.get("/tenants", "X-Api-Key", "other-1")))
                .containsExactly(200, 429);
        assertThat(statuses(4, () -> app.get("/tiers", "X-Plan", "gold"))).containsExactly(200, 200, 200, 429);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/report", "/functional"})
    void aLimitedPublisherFurtherInKnowsTheRequest(String path) {
        for (String key : List.of("a-1", "b-1")) {
            assertThat(statuses(2, () -> app.get(path, "X-Api-Key", key))).containsExactly(200, 429);
        }
    }

    @Test
    void aRejectionHandlerWritesTheBodyUnlessItFails() {
        assertThat(app.get("/custom").body()).isEqualTo("later");
        assertThat(statuses(2, () -> app.get("/search?q=a"))).containsOnly(200);
        assertThat(app.get("/search?q=a").body()).contains("quota-exceeded");
    }

    @ParameterizedTest
    @ValueSource(strings = {"/de/custom", "/custom/", "//custom", "/a/../custom", "/%63ustom", "/custom;a=1"})
    void aPathIsLimitedHoweverItIsSpeltOrRewritten(String path) {
        assertThat(app.raw("GET " + path).status()).isEqualTo(429);
    }

    @Test
    void aQueryCannotChooseAnotherKeyThanTheFormsField() {
        assertThat(TestApp.send(form(app.request("/login"), "ann", "a")).statusCode())
                .isEqualTo(200);

        assertThat(TestApp.send(form(app.request("/login?username=other"), "ann", "b"))
                        .statusCode())
                .isEqualTo(400);
    }

    @Test
    void aPolicyInShadowModeRefusesNoFormAndLeavesItWhole() {
        String huge = "a".repeat(300_000);
        for (String password : List.of("a", "%zz", huge)) {
            assertThat(TestApp.send(form(app.request("/shadow?username=other"), "ann", password))
                            .body())
                    .isEqualTo(String.valueOf("username=ann&password=".length() + password.length()));
        }
        byte[] chunked = ("username=ann&password=" + huge).getBytes(StandardCharsets.US_ASCII);
        assertThat(TestApp.send(app.request("/shadow", "Content-Type", "application/x-www-form-urlencoded")
                                .POST(HttpRequest.BodyPublishers.ofInputStream(
                                        () -> new ByteArrayInputStream(chunked))))
                        .body())
                .isEqualTo(String.valueOf(chunked.length));

        assertThat(app.bean(RateLimiters.class)
                        .policy("a-trial")
                        .usage("ann")
                        .quotas()
                        .get(0)
                        .remaining())
                .isEqualTo(8);
    }

    @Test
    void aRequestThatLeavesTheQueueGivesUpItsPlaceAndItsPermit() {
        app.get("/queue");
        for (int i = 0; i < 3; i++) {
            try (var unused = new OpenRequest(app, "/queue")) {
                until(() -> quota("queue").resetAfterSeconds() == 120);
                assertThat(app.get("/queue").statusCode()).as("without a place").isEqualTo(429);
            }
            until(() -> quota("queue").resetAfterSeconds() == 60);
        }
    }

    @Test
    void aRequestThatIsCancelledGivesUpItsSlot() {
        try (var unused = new OpenRequest(app, "/never")) {
            until(() -> quota("slot").remaining() == 0);
            assertThat(app.get("/never").statusCode()).isEqualTo(429);
        }
        until(() -> quota("slot").remaining() == 1);
    }

    @Test
    void twoThousandQueuedRequestsLeaveOneEventLoopAnsweringAndGetA503AtShutdown() {
        List<OpenRequest> queued = new ArrayList<>();
        try (TestApp one = TestApp.startBare(
                Stack.WEBFLUX,
                List.of(Examples.class, Free.class),
                "test.event-loops=1",
                "server.shutdown=graceful",
                "ratelimit.policies.queue.paths=/queue",
                "ratelimit.policies.queue.key=global",
                "ratelimit.policies.queue.limit=1/h",
                "ratelimit.policies.queue.max-wait=2400h")) {
            KeyedRateLimiter queue = one.bean(RateLimiters.class).policy("queue");
            queue.tryAcquire("global");
            while (queued.size() < 2000) {
                queued.add(new OpenRequest(one, "/queue"));
            }
            until(() -> queue.usage("global").quotas().get(0).resetAfterSeconds() > 2000 * 3600);

            assertThat(Stream.generate(() -> one.get("/free").body()).limit(20).distinct())
                    .singleElement()
                    .asString()
                    .startsWith("event-loop");

            one.context().close();
            assertThat(queued).map(OpenRequest::status).containsOnly(503);
        } finally {
            queued.forEach(OpenRequest::close);
        }
    }

    @RestController
    static class Free {
        @GetMapping({"/free", "/queue"})
        String thread() {
            return Thread.currentThread().getName();
        }
    }

    @RestController
    public interface Greeter {
        @GetMapping("/greet")
        String greet();
    }

    static class OwnGreeter implements Greeter {
        @Override
        @RateLimited(value = "1/h", key = "header:X-Name")
        public String greet() {
            return "hello";
        }
    }

    @Test
    void aControllerThatIsProxiedByItsInterfaceKnowsItsCaller() {
        try (TestApp own = TestApp.startBare(Stack.WEBFLUX, List.of(OwnGreeter.class))) {
            assertThat(AopUtils.isJdkDynamicProxy(own.bean(Greeter.class))).isTrue();
            for (String name : List.of("ann", "bob")) {
                assertThat(statuses(2, () -> own.get("/greet", "X-Name", name))).containsExactly(200, 429);
            }
        }
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void aPatternThatCoversNothingIsReported(CapturedOutput output) {
        TestApp.startBare(
                        Stack.WEBFLUX,
                        List.of(Examples.class, Handlers.class, Reports.class),
                        "ratelimit.policies.tokens.paths=/serach, GET /search, /functional",
                        "ratelimit.policies.tokens.limit=1/h")
                .close();

        assertThat(output.getAll().lines().filter(line -> line.contains("The pattern '")))
                .singleElement()
                .asString()
                .contains("/serach");
    }

    @ParameterizedTest
    @ValueSource(classes = {KeyResolver.class, TierResolver.class, RejectionHandler.class})
    <T> void aBeanThatOnlyServletsWouldAskStopsStartup(Class<T> type) {
        new ReactiveWebApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(RateLimitAutoConfiguration.class))
                .withBean(
                        "mine",
                        type,
                        () -> type.cast(Proxy.newProxyInstance(
                                type.getClassLoader(),
                                new Class<?>[] {type},
                                (proxy, method, arguments) -> method.invoke(this, arguments))))
                .run(context -> assertThat(context)
                        .getFailure()
                        .rootCause()
                        .hasMessageContainingAll(
                                "'mine'", "Implement dev.ratelimit.spring.reactive.Reactive" + type.getSimpleName()));
    }
}
