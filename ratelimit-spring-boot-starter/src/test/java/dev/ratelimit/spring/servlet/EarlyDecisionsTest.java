package dev.ratelimit.spring.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.Tier;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Server;
import dev.ratelimit.spring.web.KeyResolver;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.context.annotation.Bean;
import org.springframework.core.convert.ConversionService;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.security.access.AccessDeniedException;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.config.annotation.method.configuration.EnableMethodSecurity;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/** Each handler takes a number, so {@code n=x} is a 400 if the arguments are read, and a 429 if they are not. */
class EarlyDecisionsTest {

    private static final AtomicInteger resolved = new AtomicInteger();
    private static final ManualTimeSource time = new ManualTimeSource(Instant.parse("2027-01-01T00:00:00Z"));
    private static TestApp app;

    @RestController
    static class Handlers {
        @GetMapping("/plain")
        @RateLimited(value = "10/s burst 1", name = "plain", key = "header:Client")
        int plain(@RequestParam int n) {
            return n;
        }

        @GetMapping("/async")
        @RateLimited("10/s burst 1")
        Callable<Integer> async(@RequestParam int n) {
            return () -> n;
        }

        @GetMapping("/also-by-path")
        @RateLimited(value = "10/s burst 2", cost = "2")
        int alsoByPath(@RequestParam int n) {
            return n;
        }

        @GetMapping("/computed-key")
        @RateLimited(value = "1/min", key = "#n")
        int computedKey(@RequestParam int n) {
            return n;
        }

        @GetMapping("/computed-cost")
        @RateLimited(value = "1/min", cost = "#n")
        int computedCost(@RequestParam int n) {
            return n;
        }

        @GetMapping("/resolver")
        @RateLimited(value = "1/min", key = "bean:tenant")
        int resolver(@RequestParam int n) {
            return n;
        }

        @GetMapping("/tiers")
        @RateLimited(policy = "tiered")
        int tiers(@RequestParam int n) {
            return n;
        }

        @GetMapping("/banning")
        @RateLimited(policy = "banning")
        int banning(@RequestParam int n) {
            return n;
        }

        @GetMapping("/shared")
        @RateLimited(value = "2/day", key = "header:Client")
        @RateLimited(value = "10/s burst 1", key = "global")
        int shared(@RequestParam int n) {
            return n;
        }

        @GetMapping("/paid-by-path")
        @RateLimited(policy = "single")
        @RateLimited(value = "9/day", name = "beside")
        int paidByPath(@RequestParam int n) {
            return n;
        }

        @GetMapping("/queued")
        @RateLimited(value = "10/s burst 1", maxWait = "100ms")
        int queued(@RequestParam int n) {
            return n;
        }

        @GetMapping("/client-errors")
        @RateLimited(policy = "errors")
        ResponseEntity<Void> clientErrors(@RequestParam int n) {
            return ResponseEntity.status(n).build();
        }

        @PostMapping("/form")
        @RateLimited(value = "1/min", key = "param:tenant")
        String form(@RequestBody String body) {
            return body;
        }

        @GetMapping("/fallback")
        @RateLimited(value = "1/min", fallback = "stale")
        int withFallback(@RequestParam int n) {
            return n;
        }

        int stale(int n) {
            return -n;
        }
    }

    @RestController
    static class OwnAnswer {
        @GetMapping("/own-answer")
        @RateLimited("1/min")
        int get(@RequestParam int n) {
            return n;
        }

        @ExceptionHandler(RateLimitExceededException.class)
        String refused() {
            return "later";
        }
    }

    @RestController
    static class Secured {
        @GetMapping("/secured")
        @PreAuthorize("hasRole('CLERK')")
        @RateLimited(value = "1/min", key = "global")
        int get(@RequestParam int n) {
            return n;
        }

        @ExceptionHandler(AccessDeniedException.class)
        @ResponseStatus(HttpStatus.FORBIDDEN)
        void denied() {}
    }

    /** Spring MVC is made first, and there is no other interceptor bean than the application's. */
    static class Clock {

        Clock(@Qualifier("mvcConversionService") ConversionService mvc, HandlerInterceptor only) {}

        @Bean
        TimeSource time() {
            return time;
        }
    }

    @EnableMethodSecurity
    static class Doorman implements WebMvcConfigurer, HandlerInterceptor {

        @Bean
        KeyResolver tenant() {
            return request -> {
                resolved.incrementAndGet();
                return "acme";
            };
        }

        @Override
        public void addInterceptors(InterceptorRegistry registry) {
            registry.addInterceptor(this);
        }

        @Override
        public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
            SecurityContextHolder.getContext()
                    .setAuthentication(new TestingAuthenticationToken("ann", "", "ROLE_" + request.getHeader("Role")));
            if (request.getHeader("Stranger") != null) {
                response.setStatus(401);
                return false;
            }
            return true;
        }
    }

    @BeforeAll
    static void start() {
        app = TestApp.startBare(
                Server.TOMCAT,
                List.of(Handlers.class, OwnAnswer.class, Secured.class, Doorman.class, Clock.class),
                "ratelimit.policies.tiered.limit=1/min",
                "ratelimit.policies.tiered.tiers.gold.limit=9/min",
                "ratelimit.policies.tiered.tiers.gold.roles=GOLD",
                "ratelimit.policies.errors.limit=1/day",
                "ratelimit.policies.errors.count-only=4xx",
                "ratelimit.policies.banning.limit=1/min",
                "ratelimit.policies.banning.ban-for=1h",
                "ratelimit.policies.single.limit=1/day",
                "ratelimit.policies.single.key=ip",
                "ratelimit.policies.single.paths=/paid-by-path",
                "ratelimit.policies.path.limit=3/day",
                "ratelimit.policies.path.key=ip",
                "ratelimit.policies.path.paths=/also-by-path");
    }

    @BeforeEach
    void startOver() {
        app.bean(Policies.class).all().forEach(Policy::startOver);
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    private static List<Integer> statuses(String path, String... numbers) {
        return Stream.of(numbers)
                .map(n -> app.get(path + "?n=" + n).statusCode())
                .toList();
    }

    private static void advance(long millis) {
        time.advance(Duration.ofMillis(millis));
    }

    @Test
    void aRequestOverItsLimitIsRefusedBeforeItsArgumentsAreReadAndAMalformedOneCostsNothing() {
        assertThat(statuses("/plain", "x", "1", "x", "1")).containsExactly(400, 200, 429, 429);
        assertThat(app.get("/plain?n=x", "Client", "another").statusCode()).isEqualTo(400);

        advance(100);

        assertThat(statuses("/plain", "x", "1")).containsExactly(400, 200);
    }

    @Test
    void malformedRequestsSpendNothingThoughASharedKeyHasJustRefused() {
        statuses("/shared", "1", "1");
        for (int i = 0; i < 3; i++) {
            advance(100);
            assertThat(statuses("/shared", "x")).containsExactly(400);
        }
        assertThat(statuses("/shared", "1")).containsExactly(200);
    }

    @Test
    void aMalformedRequestPaysItsPathAndNotItsHandler() {
        assertThat(statuses("/paid-by-path", "x")).containsExactly(400);

        RateLimiters limiters = app.bean(RateLimiters.class);
        assertThat(limiters.policy("single").decide("127.0.0.1", 0).remaining()).isZero();
        assertThat(limiters.policy("beside").decide("ann", 0).remaining()).isEqualTo(9);
    }

    @Test
    void aMalformedRequestIsNoOutcomeOfAHandlerThatItNeverReached() {
        assertThat(statuses("/client-errors", "x", "x", "404", "404")).containsExactly(400, 400, 404, 429);
    }

    @Test
    void aMalformedRequestThatHasQueuedGivesItsPlaceBack() {
        assertThat(statuses("/queued", "1", "x", "1", "1")).containsExactly(200, 400, 200, 429);
    }

    @Test
    void aParameterKeyLeavesAFormsBodyToTheHandler() {
        var request = app.request("/form?tenant=a", "Content-Type", "application/x-www-form-urlencoded")
                .POST(BodyPublishers.ofString("text=hello"));
        assertThat(TestApp.send(request).body()).isEqualTo("text=hello");
    }

    @Test
    void anEarlyRefusalHasItsHeadersAndBodyAndIsCountedOnce() {
        statuses("/plain", "1");

        HttpResponse<String> early = app.get("/plain?n=x");

        assertThat(early.body()).contains("\"violated-policies\":[\"plain\"]");
        assertThat(early.headers().allValues("Retry-After")).containsExactly("1");
        assertThat(early.headers().allValues("RateLimit")).containsExactly("\"plain\";a=0;w=1");
        assertThat(plainTier().rejected()).isOne();
    }

    @Test
    void anEarlyAdmissionHasItsHeadersAndIsChargedAndCountedOnce() {
        HttpResponse<String> admitted = app.get("/plain?n=7");

        assertThat(admitted.body()).isEqualTo("7");
        assertThat(admitted.headers().allValues("X-RateLimit-Remaining")).containsExactly("0");
        assertThat(plainTier().allowed()).isOne();
        assertThat(statuses("/plain", "1")).containsExactly(429);
    }

    private static Tier plainTier() {
        return app.bean(Policies.class).get("plain").tierOf("any");
    }

    @Test
    void anAsynchronousResultIsNotDecidedAgain() {
        assertThat(statuses("/async", "1", "1")).containsExactly(200, 429);
        advance(100);
        assertThat(statuses("/async", "1", "x")).containsExactly(200, 429);
    }

    @Test
    void anEarlyRefusalGivesThePathsPermitBack() {
        assertThat(statuses("/also-by-path", "1", "1", "x", "x", "x")).containsExactly(200, 429, 429, 429, 429);
        advance(200);
        assertThat(app.get("/also-by-path?n=1")
                        .headers()
                        .firstValue("RateLimit")
                        .orElseThrow())
                .contains("\"path\";a=1;");
    }

    @ParameterizedTest
    @ValueSource(strings = {"/computed-key", "/computed-cost", "/resolver", "/tiers", "/banning"})
    void aRuleThatNeedsTheCallWaitsForIt(String path) {
        assertThat(statuses(path, "1", "1", "x")).containsExactly(200, 429, 400);
    }

    @Test
    void aKeyResolverIsAskedOnceForEachRequest() {
        resolved.set(0);
        statuses("/resolver", "1", "1", "1");
        assertThat(resolved).hasValue(3);
    }

    @Test
    void aFallbackAnswersEveryRefusal() {
        assertThat(Stream.generate(() -> app.get("/fallback?n=1").body()).limit(3))
                .containsExactly("1", "-1", "-1");
    }

    @Test
    void theControllersExceptionHandlerWritesTheBody() {
        statuses("/own-answer", "1", "1");
        HttpResponse<String> early = app.get("/own-answer?n=x");
        assertThat(early.statusCode() + " " + early.body()).isEqualTo("429 later");
    }

    @Test
    void theApplicationsInterceptorsGoFirst() {
        statuses("/plain", "1", "1");
        assertThat(app.get("/plain?n=1", "Stranger", "yes").statusCode()).isEqualTo(401);
    }

    @Test
    void methodSecurityGoesFirst() {
        assertThat(Stream.of("CLERK", "CLERK", "GUEST"))
                .map(role -> app.get("/secured?n=1", "Role", role).statusCode())
                .containsExactly(200, 429, 403);
    }
}
