package dev.ratelimit.spring.stacks;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.http.ResponseEntity;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.View;
import reactor.core.publisher.Flux;

@ParameterizedClass
@EnumSource(Stack.class)
class ResponsesTest {

    private static final Set<String> UNRELATED = Set.of("date", "content-length", "content-type");
    private static TestApp app;

    @Parameter
    Stack stack;

    private static ManualTimeSource time;

    static class Mailer {
        @RateLimited(name = "mail", value = "1/10s")
        public void send() {}
    }

    @RestController
    static class Handlers {
        private final Mailer mailer;
        private final RateLimiters limiters;

        Handlers(Mailer mailer, RateLimiters limiters) {
            this.mailer = mailer;
            this.limiters = limiters;
        }

        @GetMapping("/{any}")
        String any() {
            return "ok";
        }

        @GetMapping("/stacked")
        @RateLimited(name = "own", value = "2/min")
        String stacked() {
            return "ok";
        }

        @GetMapping("/batch")
        @RateLimited(name = "batch", value = "5/min", cost = "#size")
        String batch(@RequestParam int size) {
            return "ok";
        }

        @GetMapping("/mail-later")
        CompletableFuture<Void> mailLater() {
            return CompletableFuture.runAsync(mailer::send, Runnable::run);
        }

        @GetMapping("/foreign")
        void foreign() {
            throw new RateLimitExceededException(
                    "a\"b\r\nX: é", limiters.policy("closed").decide("a", 1));
        }
    }

    @RestController
    static class InServlet {
        private final Mailer mailer;

        InServlet(Mailer mailer) {
            this.mailer = mailer;
        }

        @GetMapping("/moved")
        void moved(HttpServletResponse response) throws IOException {
            response.sendRedirect("/elsewhere");
        }

        @GetMapping({"/mail", "/mail-once"})
        void mail(HttpServletResponse response) throws IOException {
            response.setHeader("Cache-Control", "public, max-age=600");
            response.getWriter().write("sending");
            mailer.send();
        }

        @GetMapping("/mail-in-view")
        View mailInView() {
            return (model, request, response) -> {
                response.getWriter().write("<p>");
                mailer.send();
            };
        }
    }

    @RestController
    static class InWebFlux {
        private final Mailer mailer;

        InWebFlux(Mailer mailer) {
            this.mailer = mailer;
        }

        @GetMapping("/moved")
        ResponseEntity<Void> moved() {
            return ResponseEntity.status(302).header("Location", "/elsewhere").build();
        }

        @GetMapping({"/mail", "/mail-once"})
        void mail(ServerHttpResponse response) {
            response.getHeaders().setCacheControl("public, max-age=600");
            mailer.send();
        }

        @GetMapping("/mail-in-view")
        Flux<String> mailInBody() {
            return Flux.just("<p>").doOnNext(text -> mailer.send());
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Stack stack) {
        app = TestApp.startBare(
                stack,
                List.of(
                        Handlers.class,
                        stack.choose(InServlet.class, InWebFlux.class),
                        Mailer.class,
                        TestApp.StoppedClock.class),
                """
                api.paths=/api, /moved, /mail
                api.limit=10/min
                wide.paths=/stacked
                wide.limit=100/min
                several.paths=/several
                several.limit=2/500ms, 3/hour
                ietf.paths=/ietf
                ietf.limit=1/min
                ietf.headers=ietf
                legacy.paths=/legacy
                legacy.limit=1/min
                legacy.headers=legacy
                quiet.paths=/quiet, /mail-once
                quiet.limit=1/min
                quiet.headers=none
                closed.paths=/closed
                closed.limit=0/s
                open.paths=/open
                open.limit=unlimited
                fast.paths=/pair
                fast.limit=1/7s
                slow.paths=/pair
                slow.limit=1/45s sliding-window
                """.lines().map(line -> "ratelimit.policies." + line).toArray(String[]::new));
        time = app.bean(ManualTimeSource.class);
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    @BeforeEach
    void reset() {
        app.bean(RateLimiters.class).resetAll();
        time.advance(Duration.ofNanos(1_000_000_000 - time.epochNanos() % 1_000_000_000));
    }

    @Test
    void anAdmittedResponseSaysWhatIsLeft() {
        assertThat(head(app.get("/api")))
                .containsExactly(
                        "200",
                        "ratelimit: \"api\";a=9;w=6",
                        "ratelimit-policy: \"api\";q=10;w=60",
                        "x-ratelimit-limit: 10",
                        "x-ratelimit-remaining: 9",
                        resetIn(6));
    }

    @Test
    void aRefusalIsAProblemDocumentWithTheWait() {
        var refused = last(11, "/api");

        assertThat(head(refused))
                .containsExactly(
                        "429",
                        "ratelimit: \"api\";a=0;w=6",
                        "ratelimit-policy: \"api\";q=10;w=60",
                        "retry-after: 6",
                        "x-ratelimit-limit: 10",
                        "x-ratelimit-remaining: 0",
                        resetIn(60));
        assertThat(refused.headers().allValues("Content-Type")).containsExactly("application/problem+json");
        assertThat(refused.body()).isEqualTo("""
                {"type":"https://iana.org/assignments/http-problem-types#quota-exceeded",\
                "title":"Too Many Requests","status":429,\
                "detail":"The rate limit is exceeded. Retry in 6 s.","violated-policies":["api"]}""");
    }

    @Test
    void eachLimitHasItsOwnNameAndTheTrioShowsTheTightest() {
        assertThat(head(app.get("/several")))
                .containsExactly(
                        "200",
                        "ratelimit: \"several:1\";a=1;w=1, \"several:2\";a=2;w=1200",
                        "ratelimit-policy: \"several:1\";q=2;w=1, \"several:2\";q=3;w=3600",
                        "x-ratelimit-limit: 2",
                        "x-ratelimit-remaining: 1",
                        resetIn(1));
        app.get("/several");
        time.advance(Duration.ofSeconds(1));

        assertThat(head(last(2, "/several"))).contains("429", "retry-after: 1199", "x-ratelimit-limit: 3");
    }

    @Test
    void aPolicyChoosesItsHeadersButAlwaysSendsTheWait() {
        assertThat(head(last(2, "/ietf")))
                .containsExactly(
                        "429",
                        "ratelimit: \"ietf\";a=0;w=60",
                        "ratelimit-policy: \"ietf\";q=1;w=60",
                        "retry-after: 60");
        assertThat(head(last(2, "/legacy")))
                .containsExactly(
                        "429", "retry-after: 60", "x-ratelimit-limit: 1", "x-ratelimit-remaining: 0", resetIn(60));
        assertThat(head(app.get("/quiet"))).containsExactly("200");
        assertThat(head(app.get("/quiet"))).containsExactly("429", "retry-after: 60");
        assertThat(head(app.get("/open"))).containsExactly("200");
    }

    @Test
    void aClosedPathPromisesNoTime() {
        var refused = app.get("/closed");

        assertThat(head(refused))
                .containsExactly(
                        "429",
                        "ratelimit: \"closed\";a=0",
                        "ratelimit-policy: \"closed\";q=0;w=1",
                        "x-ratelimit-limit: 0",
                        "x-ratelimit-remaining: 0");
        assertThat(refused.body()).contains("Waiting will not help.");
    }

    @Test
    void aCostThatNeverFitsHasNoWaitAndSpendsNothing() {
        assertThat(head(app.get("/batch?size=6")))
                .contains("429", "x-ratelimit-remaining: 5")
                .noneMatch(line -> line.startsWith("retry-after"));
        assertThat(head(app.get("/batch?size=3"))).contains("200", "x-ratelimit-remaining: 2");
        assertThat(head(app.get("/batch?size=4"))).contains("429", "x-ratelimit-remaining: 2", "retry-after: 24");
    }

    @Test
    void aRedirectHasTheHeaders() {
        assertThat(head(app.get("/moved"))).contains("302", "x-ratelimit-remaining: 9");
    }

    @Test
    void theFilterAndAnAnnotationShareOneSetOfHeaders() {
        assertThat(head(app.get("/stacked"))).contains("200", "x-ratelimit-remaining: 1");
        assertThat(head(app.get("/stacked"))).contains("200", "x-ratelimit-remaining: 0");
        assertThat(head(app.get("/stacked")))
                .containsExactly(
                        "429",
                        "ratelimit: \"wide\";a=98;w=2, \"own\";a=0;w=30",
                        "ratelimit-policy: \"wide\";q=100;w=60, \"own\";q=2;w=60",
                        "retry-after: 30",
                        "x-ratelimit-limit: 2",
                        "x-ratelimit-remaining: 0",
                        resetIn(60));
    }

    @ParameterizedTest
    @CsvSource({"200, 1", "1000, 1", "1001, 2", "1200, 2"})
    void waitsRoundUp(long millis, String seconds) {
        app.get("/ietf");
        time.advance(Duration.ofMinutes(1).minusMillis(millis));

        assertThat(app.get("/ietf").headers().allValues("Retry-After")).containsExactly(seconds);
    }

    @Test
    void theLongestWaitAmongPoliciesIsExactlyLongEnough() {
        var refused = last(2, "/pair");

        assertThat(refused.body()).contains("\"violated-policies\":[\"fast\",\"slow\"]");
        assertThat(head(refused)).contains("retry-after: 45", resetIn(45));
        time.advance(Duration.ofSeconds(44));
        assertThat(head(app.get("/pair"))).contains("429", "retry-after: 1");
        time.advance(Duration.ofSeconds(1));
        assertThat(app.get("/pair").statusCode()).isEqualTo(200);
    }

    @Test
    void aBeansRefusalReplacesWhatTheHandlerHadBegun() {
        var refused = last(2, "/mail");

        assertThat(head(refused))
                .containsExactly(
                        "429",
                        "cache-control: no-store",
                        "ratelimit: \"api\";a=8;w=12, \"mail\";a=0;w=10",
                        "ratelimit-policy: \"api\";q=10;w=60, \"mail\";q=1;w=10",
                        "retry-after: 10",
                        "x-ratelimit-limit: 1",
                        "x-ratelimit-remaining: 0",
                        resetIn(10));
        assertThat(refused.body()).startsWith("{").endsWith("[\"mail\"]}");
    }

    @Test
    void theWaitAfterABeansRefusalCoversThePermitThatStaysCharged() {
        app.get("/mail");

        assertThat(head(app.get("/mail-once"))).contains("429", "retry-after: 60");
        time.advance(Duration.ofSeconds(59));
        assertThat(app.get("/mail-once").statusCode()).isEqualTo(429);
        time.advance(Duration.ofSeconds(1));
        assertThat(app.get("/mail-once").statusCode()).isEqualTo(200);
    }

    @ParameterizedTest
    @CsvSource({"/mail-later", "/mail-in-view"})
    void aRefusalInAFutureOrAViewIsA429(String path) {
        var refused = last(2, path);

        assertThat(head(refused)).contains("429", "retry-after: 10");
        assertThat(refused.body()).startsWith("{");
    }

    @Test
    void aNameFromTheApplicationCannotBreakOutOfHeadersOrJson() {
        var refused = app.get("/foreign");

        assertThat(head(refused)).contains("429", "ratelimit: \"a_b__X___\";a=0");
        assertThat(refused.body()).endsWith("[\"a_b__X___\"]}");
    }

    private static HttpResponse<String> last(int times, String path) {
        for (int i = 1; i < times; i++) {
            app.get(path);
        }
        return app.get(path);
    }

    /** Returns the status, then a line for each value of each header, in the order of their names. */
    private static List<String> head(HttpResponse<String> response) {
        List<String> lines = new ArrayList<>(List.of(Integer.toString(response.statusCode())));
        response.headers().map().forEach((spelling, values) -> {
            String name = spelling.toLowerCase(Locale.ROOT);
            if (!UNRELATED.contains(name)) {
                values.forEach(value -> lines.add(name + ": " + value));
            }
        });
        return lines;
    }

    private static String resetIn(long seconds) {
        return "x-ratelimit-reset: " + (time.epochNanos() / 1_000_000_000 + seconds);
    }
}
