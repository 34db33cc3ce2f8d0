package dev.ratelimit.spring.servlet;

import static dev.ratelimit.spring.servlet.SecuredApp.FROM;
import static dev.ratelimit.spring.servlet.SecuredApp.basic;
import static dev.ratelimit.spring.servlet.SecuredApp.form;
import static dev.ratelimit.spring.servlet.SecuredApp.newAddress;
import static dev.ratelimit.spring.servlet.SecuredApp.retryAfter;
import static dev.ratelimit.spring.servlet.SecuredApp.statuses;
import static dev.ratelimit.spring.support.GatedTime.until;
import static dev.ratelimit.spring.support.TestApp.send;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Server;
import jakarta.servlet.AsyncContext;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.web.server.context.WebServerApplicationContext;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.core.Ordered;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;

/** Nobody is counted, kept waiting or banned for what they did not do. */
@ParameterizedClass
@EnumSource(Server.class)
class LoginEvidenceTest {

    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private static TestApp app;

    @Parameter
    Server server;

    private final String address = newAddress();

    @RestController
    static class Handlers {

        volatile CompletableFuture<Void> end = new CompletableFuture<>();
        final AtomicInteger undecided = new AtomicInteger();

        @RequestMapping("/open/am-i-signed-in")
        ResponseEntity<Void> anonymous() {
            return ResponseEntity.status(401).build();
        }

        /** Forwards ahead of every other filter, as one that rewrites URLs does. */
        @Bean
        FilterRegistrationBean<Filter> rewriting() {
            var registration = new FilterRegistrationBean<Filter>((request, response, chain) ->
                    request.getRequestDispatcher("/open/api").forward(request, response));
            registration.addUrlPatterns("/old-api");
            registration.setOrder(Ordered.HIGHEST_PRECEDENCE);
            return registration;
        }

        @GetMapping("/open/api")
        String api() {
            return "ok";
        }

        @PostMapping("/change-password")
        ResponseEntity<Void> changePassword(@RequestBody String oldPassword) {
            return ResponseEntity.status(oldPassword.equals("right") ? 200 : 401)
                    .build();
        }

        @GetMapping("/open/watched/events")
        SseEmitter events() throws IOException {
            SseEmitter events = new SseEmitter(60_000L);
            events.send("hello");
            var unused = end.thenRun(events::complete);
            return events;
        }

        @GetMapping("/open/watched/text")
        void text(HttpServletResponse response) throws IOException {
            response.getWriter().println("hello");
            response.getWriter().flush();
            end.join();
        }

        @GetMapping("/open/watched/download")
        void download(HttpServletResponse response) throws IOException {
            response.getOutputStream().write(new byte[1 << 16]);
            end.join();
        }

        @GetMapping("/open/watched/raw")
        void raw(HttpServletRequest request, HttpServletResponse handled) {
            AsyncContext async = request.startAsync();
            async.start(() -> {
                try {
                    async.getResponse().flushBuffer();
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
                var unused = end.thenRun(async::complete);
            });
        }

        @GetMapping("/open/watched/poll")
        CompletableFuture<String> poll() {
            undecided.incrementAndGet();
            return end.thenApply(nothing -> "news");
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Server server) {
        app = SecuredApp.start("""
                login.paths=POST /login, /change-password, /open/watched/**
                login.key=ip
                login.limit=5/15m sliding-window
                login.count-only=auth-failure
                login.ban-for=1h
                bad-credentials.paths=/**
                bad-credentials.key=ip
                bad-credentials.limit=50/15m sliding-window
                bad-credentials.count-only=auth-failure
                api.paths=/open/api
                api.limit=100/min
                """, Handlers.class, server.configuration());
        assertThat(((WebServerApplicationContext) app.context())
                        .getWebServer()
                        .getClass()
                        .getSimpleName())
                .startsWithIgnoringCase(server.name());
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    @AfterEach
    void endOpenRequests() {
        Handlers handlers = app.bean(Handlers.class);
        handlers.end.complete(null);
        handlers.end = new CompletableFuture<>();
    }

    private long left(String policy) {
        return app.bean(RateLimiters.class).policy(policy).decide(address, 0).remaining();
    }

    private HttpResponse<String> login(String password) {
        return send(form(app.request("/login", FROM, address), "ann", password));
    }

    private List<CompletableFuture<HttpResponse<InputStream>>> openFive(String path) {
        return Stream.generate(() -> CLIENT.sendAsync(
                        app.request(path, FROM, address).build(), HttpResponse.BodyHandlers.ofInputStream()))
                .limit(5)
                .toList();
    }

    @Test
    void loginsThatAreCutOffInMidBodyCountNothing() throws IOException {
        String half = "POST /login HTTP/1.1\r\nHost: localhost\r\n" + FROM + ": " + address
                + "\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 27\r\n\r\nusername=ann&pass";
        for (int i = 0; i < 5; i++) {
            try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), app.port())) {
                socket.getOutputStream().write(half.getBytes(US_ASCII));
                socket.shutdownOutput();
                socket.getInputStream().readAllBytes();
            }
        }

        until(() -> left("login") == 5);
        assertThat(login("right").headers().firstValue("Location").orElseThrow())
                .doesNotContain("error");
    }

    @Test
    void aBare401FromAHandlerCountsNothing() {
        assertThat(statuses(55, () -> app.get("/open/am-i-signed-in?_=1", FROM, address, "Cookie", "JSESSIONID=old")))
                .containsOnly(401);
        app.get("/open/am-i-signed-in", FROM, address, "Content-Type", "application/json");
        app.get("/open/am-i-signed-in?q=turkey&next=/oauth&pageToken=2&sortKey=a&bypass=1", FROM, address);
        app.get("/open/am-i-signed-in", FROM, address, "Sec-WebSocket-Key", "x", "Idempotency-Key", "7");
        app.raw("GET /open/am-i-signed-in?%zz=1", FROM + ": " + address);
        send(app.request("/open/am-i-signed-in", FROM, address).POST(HttpRequest.BodyPublishers.noBody()));

        until(() -> left("bad-credentials") == 50);
    }

    @ParameterizedTest
    @ValueSource(strings = {"pin=1234", "user=ann&pwd=guess", "api_key=guess", "api_ke%79=guess"})
    void a401ToCredentialsInTheQueryCounts(String query) {
        assertThat(statuses(51, () -> app.get("/open/am-i-signed-in?" + query, FROM, address)))
                .containsOnlyOnce(429)
                .endsWith(429);
    }

    @Test
    void aSignedInCallerWhoGuessesAnotherPasswordIsCounted() {
        var guess = app.request("/change-password", FROM, address, "Authorization", basic("ann", "right"))
                .POST(HttpRequest.BodyPublishers.ofString("guess"));

        assertThat(statuses(5, () -> send(guess))).containsOnly(401);
        assertThat(retryAfter(send(guess))).isEqualTo("3600");
    }

    @ParameterizedTest
    @ValueSource(strings = {"events", "text", "download", "raw"})
    void anOpenStreamHoldsNoPermitAndHoldsOffNoBan(String kind) {
        assertThat(openFive("/open/watched/" + kind))
                .allMatch(stream -> stream.join().statusCode() == 200);

        until(() -> left("login") == 5);
        assertThat(statuses(5, () -> login("wrong"))).containsOnly(302);
        assertThat(retryAfter(login("right"))).isEqualTo("3600");
    }

    @Test
    void requestsThatStayUndecidedForOverAMinuteBanNobody() {
        Handlers handlers = app.bean(Handlers.class);
        var polls = openFive("/open/watched/poll");
        until(() -> handlers.undecided.get() == 5);
        app.bean(ManualTimeSource.class).advance(Duration.ofSeconds(63));

        assertThat(retryAfter(login("right"))).isEqualTo("1");

        handlers.end.complete(null);
        assertThat(polls).allMatch(poll -> poll.join().statusCode() == 200);
        assertThat(login("right").statusCode()).isEqualTo(302);
    }

    @Test
    void aRequestThatArrivesOnlyAsAForwardIsSettledToo() {
        assertThat(statuses(55, () -> app.get("/old-api", FROM, address))).containsOnly(200);
    }

    @Test
    void aLoginPolicyDoesNotHideTheRealQuota() {
        assertThat(Stream.generate(() -> app.get("/open/api", FROM, address)).limit(2))
                .map(response ->
                        response.headers().firstValue("X-RateLimit-Remaining").orElseThrow() + " "
                                + response.headers().allValues("RateLimit-Policy"))
                .containsExactly("99 [\"api\";q=100;w=60]", "98 [\"api\";q=100;w=60]");
    }
}
