package dev.ratelimit.spring.servlet;

import static dev.ratelimit.spring.servlet.SecuredApp.AUTHORIZATION;
import static dev.ratelimit.spring.servlet.SecuredApp.FROM;
import static dev.ratelimit.spring.servlet.SecuredApp.basic;
import static dev.ratelimit.spring.servlet.SecuredApp.form;
import static dev.ratelimit.spring.servlet.SecuredApp.newAddress;
import static dev.ratelimit.spring.servlet.SecuredApp.retryAfter;
import static dev.ratelimit.spring.servlet.SecuredApp.statuses;
import static dev.ratelimit.spring.support.GatedTime.until;
import static dev.ratelimit.spring.support.TestApp.send;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.servlet.SecuredApp.Passwords;
import dev.ratelimit.spring.support.TestApp;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.http.ResponseEntity;
import org.springframework.security.core.AuthenticationException;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

/** Five failures in 15 minutes and then a ban, whichever way the application checks passwords. */
class LoginProtectionTest {

    private static final Executor NEW_THREAD = task -> new Thread(task).start();

    private static TestApp app;

    private final String address = newAddress();
    private final Passwords passwords = app.bean(Passwords.class);

    static class Accounts {

        private final LoginStyles logins;

        Accounts(LoginStyles logins) {
            this.logins = logins;
        }

        @RateLimited(policy = "login")
        public void check(String user, String password) {
            logins.check(user, password);
        }
    }

    @RestController
    static class Handlers {

        private final LoginStyles logins;
        private final Accounts accounts;

        Handlers(LoginStyles logins, Accounts accounts) {
            this.logins = logins;
            this.accounts = accounts;
        }

        private static ResponseEntity<Void> answer(int onFailure, Runnable check) {
            try {
                check.run();
                return ResponseEntity.ok().build();
            } catch (AuthenticationException e) {
                return ResponseEntity.status(onFailure).build();
            }
        }

        @RequestMapping({"/basic", "/own/basic", "/open/failed"})
        String ok() {
            return "ok";
        }

        @PostMapping("/open/path/throws")
        void throwing(String username, String password) {
            logins.check(username, password);
        }

        @PostMapping("/open/path/async")
        CompletableFuture<ResponseEntity<Void>> async(String username, String password) {
            return CompletableFuture.supplyAsync(() -> answer(401, () -> logins.check(username, password)), NEW_THREAD);
        }

        @PostMapping("/open/path/async-but-done")
        CompletableFuture<ResponseEntity<Void>> done(String username, String password) {
            return CompletableFuture.completedFuture(answer(401, () -> logins.check(username, password)));
        }

        @PostMapping("/open/annotated-async-throws")
        @RateLimited(policy = "login")
        CompletableFuture<Void> asyncThrowing(String username, String password) {
            return CompletableFuture.runAsync(() -> logins.check(username, password), NEW_THREAD);
        }

        @PostMapping("/open/service-caught")
        ResponseEntity<Void> caught(String username, String password) {
            return answer(400, () -> accounts.check(username, password));
        }

        @PostMapping("/open/service-in-callable")
        Callable<ResponseEntity<Void>> callable(String username, String password) {
            return () -> answer(401, () -> accounts.check(username, password));
        }

        @PostMapping("/open/path/breaks-after-401")
        void breaks(HttpServletResponse response) throws IOException {
            response.setStatus(401);
            response.setContentLength(0);
            // The server drops the connection afterwards, so the client must not send its next request on it.
            response.setHeader("Connection", "close");
            response.flushBuffer();
            throw new IOException("The rest could not be written");
        }
    }

    @BeforeAll
    static void start() {
        app = SecuredApp.start("""
                login.paths=POST /login, /*/signin, /basic, /own/basic, /spa/**, /open/path/**, /actuator/**
                login.key=ip
                login.limit=5/15m sliding-window
                login.count-only=auth-failure
                login.ban-for=1h
                page.paths=/open/failed
                page.limit=0/s
                """, Handlers.class, Accounts.class, LoginStyles.class);
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @AfterEach
    void openTheGate() {
        passwords.gate.complete(null);
    }

    private HttpResponse<String> attempt(String url, String user, String password) {
        HttpRequest.Builder request = app.request(url, FROM, address);
        return send(
                url.endsWith("/basic")
                        ? request.header(AUTHORIZATION, basic(user, password))
                        : form(request, user, password));
    }

    /** A response can reach the client before its request is settled. */
    private void awaitWholeBudget() {
        until(() ->
                app.bean(RateLimiters.class).policy("login").decide(address, 0).remaining() == 5);
    }

    private void awaitBan() {
        until(() ->
                app.bean(RateLimiters.class).policy("login").decide(address, 0).remaining() == 0);
        until(() -> "3600".equals(retryAfter(attempt("/open/path/throws", "ann", "right"))));
    }

    /** Sends attempts at once, and holds the first five in their password check until so many others are answered. */
    private List<HttpResponse<String>> atOnce(int count, String url, String password, int answeredMeanwhile) {
        passwords.checks.set(0);
        passwords.gate = new CompletableFuture<>();
        var attempts = Stream.generate(
                        () -> CompletableFuture.supplyAsync(() -> attempt(url, "ann", password), NEW_THREAD))
                .limit(count)
                .toList();
        until(() -> passwords.checks.get() >= 5
                && attempts.stream().filter(CompletableFuture::isDone).count() >= answeredMeanwhile);
        assertThat(attempts)
                .filteredOn(CompletableFuture::isDone)
                .allMatch(attempt -> retryAfter(attempt.join()).equals("1"));
        passwords.gate.complete(null);
        return attempts.stream().map(CompletableFuture::join).toList();
    }

    static List<String> urls() {
        return List.of(
                "/login",
                "/own/signin",
                "/forbid/signin",
                "/forward/signin",
                "/issue/signin",
                "/quiet/signin",
                "/json/signin",
                "/basic",
                "/own/basic",
                "/open/path/throws",
                "/open/path/async",
                "/open/path/async-but-done",
                "/open/annotated-async-throws",
                "/open/service-caught",
                "/open/service-in-callable");
    }

    @ParameterizedTest
    @MethodSource("urls")
    void ofFiftyWrongPasswordsAtOnceFiveAreCheckedAndThenComesTheBan(String url) {
        // One address has 25 places to wait in.
        assertThat(atOnce(50, url, "wrong", 20))
                .filteredOn(response -> retryAfter(response) == null)
                .hasSize(5);

        awaitBan();
        assertThat(passwords.checks).hasValue(5);
    }

    @ParameterizedTest
    @MethodSource("urls")
    void thirtyRightPasswordsAtOnceAllPassAndCostNothing(String url) {
        assertThat(atOnce(30, url, "right", 0)).allMatch(response -> response.statusCode() < 400);

        awaitWholeBudget();
        assertThat(attempt(url, "ann", "right").statusCode()).isLessThan(400);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/basic", "/spa/page", "/spa/page?author=ann&keyword=x"})
    void beingAskedToSignInIsNoFailure(String url) {
        assertThat(app.get(url, FROM, address, "X-XSRF-TOKEN", "x").statusCode())
                .isEqualTo(401);

        awaitWholeBudget();
    }

    @Test
    void anAnonymousPostThatSpringSecurityTurnsAwayUnreadIsNoFailure() {
        var order = app.request("/spa/orders", FROM, address, "Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString("{\"book\":7}"));

        assertThat(statuses(6, () -> send(order))).containsOnly(401);
    }

    @Test
    void a401ForAKeyInAHeaderOrTheQueryIsAFailure() {
        assertThat(statuses(3, () -> app.get("/spa/page", FROM, address, "X-Api-Key", "guess")))
                .containsOnly(401);
        assertThat(statuses(2, () -> app.get("/spa/page?access_token=guess", FROM, address)))
                .containsOnly(401);

        awaitBan();
    }

    @Test
    void aLoginThatNeverGetsToThePasswordIsNoFailure() {
        assertThat(attempt("/csrf/signin", "ann", "wrong").statusCode()).isEqualTo(403);
        assertThat(attempt("/login", "outage", "right").statusCode()).isEqualTo(302);

        awaitWholeBudget();
    }

    @Test
    void a401ThatWasSentCountsThoughTheRequestBreaksAfterwards() {
        assertThat(statuses(
                        5, () -> send(form(app.request("/open/path/breaks-after-401", FROM, address), "ann", "wrong"))))
                .containsOnly(401);

        awaitBan();
    }

    @ParameterizedTest
    @CsvSource({
        "/basic, Authorization, Basic YW5uOndyb25n, '', 429",
        "/spa/page, X-Api-Key, guess, '', 429",
        "/spa/page, X-Auth-Token, guess, '', 429",
        "/issue/signin?username=ann&password=wrong, Accept, */*, '', 429",
        "/issue/signin, Content-Type, application/json, {}, 429",
        "/issue/signin, Accept, */*, '', 401"
    })
    void onlyAPreflightThatCarriesNoGuessIsExempt(String url, String header, String value, String body, int sixth) {
        var preflight = app.request(url, FROM, address, header, value)
                .headers("Origin", "http://page.example", "Access-Control-Request-Method", "GET")
                .method("OPTIONS", HttpRequest.BodyPublishers.ofString(body));

        assertThat(statuses(6, () -> send(preflight))).endsWith(sixth);
    }
}
