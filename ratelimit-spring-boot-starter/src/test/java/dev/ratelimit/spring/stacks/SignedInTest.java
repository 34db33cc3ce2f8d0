package dev.ratelimit.spring.stacks;

import static dev.ratelimit.spring.servlet.SecuredApp.AUTHORIZATION;
import static dev.ratelimit.spring.servlet.SecuredApp.FROM;
import static dev.ratelimit.spring.servlet.SecuredApp.basic;
import static dev.ratelimit.spring.servlet.SecuredApp.bearer;
import static dev.ratelimit.spring.servlet.SecuredApp.form;
import static dev.ratelimit.spring.servlet.SecuredApp.newAddress;
import static dev.ratelimit.spring.servlet.SecuredApp.retryAfter;
import static dev.ratelimit.spring.servlet.SecuredApp.statuses;
import static dev.ratelimit.spring.support.GatedTime.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.servlet.SecuredApp;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.http.ResponseEntity;
import org.springframework.security.authentication.BadCredentialsException;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** Users, roles and failed logins under Spring Security. */
@ParameterizedClass
@EnumSource(Stack.class)
class SignedInTest {

    private static TestApp app;

    @Parameter
    Stack stack;

    private final String address = newAddress();

    @RestController
    static class Handlers {
        @RequestMapping({"/basic", "/users", "/logout-done"})
        String ok() {
            return "ok";
        }

        @GetMapping("/annotated")
        @RateLimited("1/h")
        String annotated() {
            return "ok";
        }

        @PostMapping("/open/own-login")
        Mono<ResponseEntity<Void>> ownLogin() {
            return Mono.just(ResponseEntity.status(401).build());
        }

        @PostMapping("/open/throws")
        void throwing() {
            throw new BadCredentialsException("wrong");
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Stack stack) {
        app = TestApp.start(
                stack,
                List.of(
                        Handlers.class,
                        stack.choose(SecuredApp.class, SecuredWebFluxApp.class),
                        TestApp.WithSecurity.class,
                        TestApp.StoppedClock.class),
                "ratelimit.trusted-proxies=127.0.0.1",
                "ratelimit.policies.login.paths=POST /login, /basic, /open/**, /actuator/**",
                "ratelimit.policies.login.key=ip",
                "ratelimit.policies.login.limit=5/15m sliding-window",
                "ratelimit.policies.login.count-only=auth-failure",
                "ratelimit.policies.login.ban-for=1h",
                "ratelimit.policies.account.paths=POST /login",
                "ratelimit.policies.account.key=param:username",
                "ratelimit.policies.account.limit=8/h",
                "ratelimit.policies.users.paths=/users",
                "ratelimit.policies.users.limit=1/h",
                "ratelimit.policies.users.tiers.premium.roles=PREMIUM",
                "ratelimit.policies.users.tiers.premium.limit=3/h");
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    @BeforeEach
    void reset() {
        app.bean(RateLimiters.class).resetAll();
    }

    private HttpResponse<String> attempt(String url, String user, String password) {
        HttpRequest.Builder request = app.request(url, FROM, address);
        return TestApp.send(
                url.equals("/basic")
                        ? request.header(AUTHORIZATION, basic(user, password))
                        : form(request, user, password));
    }

    /** A response can reach the client before its request is settled. */
    private void awaitLeft(long guesses) {
        until(() ->
                app.bean(RateLimiters.class).policy("login").decide(address, 0).remaining() == guesses);
    }

    private void awaitBan() {
        awaitLeft(0);
        until(() -> "3600".equals(retryAfter(attempt("/basic", "ann", "right"))));
    }

    @ParameterizedTest
    @ValueSource(strings = {"/login", "/basic", "/open/own-login", "/open/throws"})
    void fiveWrongPasswordsBringTheBan(String url) {
        assertThat(statuses(5, () -> attempt(url, "ann", "wrong"))).doesNotContain(429);
        awaitBan();
    }

    @ParameterizedTest
    @ValueSource(strings = {"/login", "/basic"})
    void rightPasswordsCostNothing(String url) {
        assertThat(statuses(7, () -> attempt(url, "ann", "right"))).allMatch(status -> status < 400);
        awaitLeft(5);
    }

    @Test
    void beingAskedToSignInAndAnOutageOfTheUsersAreNoFailures() {
        assertThat(app.get("/basic", FROM, address, "X-Requested-With", "XMLHttpRequest")
                        .statusCode())
                .isIn(302, 401);
        assertThat(attempt("/login", "outage", "right").statusCode()).isEqualTo(302);
        awaitLeft(5);
    }

    @Test
    void aPolicyOnTheFormsUserAppliesThoughSecurityAnswersTheLoginItself() {
        assertThat(statuses(9, () -> TestApp.send(form(app.request("/login", FROM, newAddress()), "Ann", "wrong"))))
                .endsWith(302, 429);
        assertThat(attempt("/login", "bob", "right")
                        .headers()
                        .firstValue("Location")
                        .orElseThrow())
                .doesNotContain("error");
    }

    @Test
    void aUsersBudgetFollowsThemAndTheirRoleChoosesItsSize() {
        assertThat(statuses(2, () -> app.get("/users", FROM, newAddress(), AUTHORIZATION, basic("ann", "right"))))
                .containsExactly(200, 429);
        assertThat(statuses(4, () -> app.get("/users", FROM, address, AUTHORIZATION, basic("premium", "right"))))
                .containsExactly(200, 200, 200, 429);
    }

    @Test
    void anAnnotationKnowsTheUserOfAToken() {
        for (String user : List.of("ann", "bob")) {
            assertThat(statuses(2, () -> app.get("/annotated", AUTHORIZATION, bearer(claims -> claims.subject(user)))))
                    .containsExactly(200, 429);
        }
    }

    @Test
    void badTokensCountAndGoodOnesDoNot() {
        String good = bearer(claims -> claims.subject("ann"));
        assertThat(app.get("/basic", FROM, address, AUTHORIZATION, good).statusCode())
                .isEqualTo(200);
        awaitLeft(5);

        assertThat(statuses(6, () -> app.get("/basic", FROM, address, AUTHORIZATION, good + "x")))
                .containsExactly(401, 401, 401, 401, 401, 429);
        awaitBan();
    }

    @Test
    void passwordsCannotBeTriedOnAHealthProbe() {
        assertThat(statuses(6, () -> app.get("/actuator/health", FROM, address, AUTHORIZATION, basic("ann", "wrong"))))
                .containsExactly(401, 401, 401, 401, 401, 429);

        assertThat(app.get("/actuator/health", FROM, address).statusCode()).isEqualTo(200);
    }
}
