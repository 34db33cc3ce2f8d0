package dev.ratelimit.spring.servlet;

import static dev.ratelimit.spring.servlet.SecuredApp.AUTHORIZATION;
import static dev.ratelimit.spring.servlet.SecuredApp.FROM;
import static dev.ratelimit.spring.servlet.SecuredApp.basic;
import static dev.ratelimit.spring.servlet.SecuredApp.bearer;
import static dev.ratelimit.spring.servlet.SecuredApp.form;
import static dev.ratelimit.spring.servlet.SecuredApp.newAddress;
import static dev.ratelimit.spring.servlet.SecuredApp.retryAfter;
import static dev.ratelimit.spring.servlet.SecuredApp.statuses;
import static dev.ratelimit.spring.support.GatedTime.until;
import static dev.ratelimit.spring.support.TestApp.send;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.web.KeyResolver;
import dev.ratelimit.spring.web.TierResolver;
import io.micrometer.core.instrument.MeterRegistry;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.context.annotation.Bean;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

/** Which side of Spring Security a policy stands on, and the rules that need to know the user. */
class AroundSecurityTest {

    private static TestApp app;

    private final String address = newAddress();

    @RestController
    static class Handlers {

        @RequestMapping("/**")
        String any() {
            return "ok";
        }

        @GetMapping("/open/status")
        ResponseEntity<Void> status(int code) {
            return ResponseEntity.status(HttpStatus.valueOf(code)).build();
        }

        @GetMapping("/slow/annotated")
        @RateLimited("1/min")
        String annotated() {
            return "ok";
        }
    }

    static class Resolvers {

        @Bean
        TierResolver plans() {
            return (request, policy) -> failOn("throw", request.getHeader("X-Plan"));
        }

        @Bean
        KeyResolver tenant() {
            return request -> failOn("throw", request.getUserPrincipal().getName());
        }

        private static String failOn(String prefix, String answer) {
            if (answer != null && answer.startsWith(prefix)) {
                throw new IllegalStateException(answer);
            }
            return answer;
        }
    }

    @BeforeAll
    static void start() {
        app = SecuredApp.start("""
                address.paths=/both
                address.key=ip
                address.limit=3/min
                user.paths=/both, /open/user, /slow/user, /carry/**
                user.limit=1/min
                logins.paths=POST /login, /own/signin, /issue/signin, /ott/generate
                logins.limit=2/min
                pages.paths=GET /login, /logout, /default-ui.css
                pages.limit=2/min
                slow.paths=/slow/**
                slow.key=ip
                slow.limit=2/h
                shared.paths=/shared
                shared.key=global
                shared.limit=1/min
                plans.paths=/plans
                plans.limit=100/h
                plans.tiers.premium.roles=PREMIUM, SCOPE_premium
                plans.tiers.premium.limit=1000/h
                plans.tiers.office.addresses=192.0.2.0/24
                plans.tiers.office.limit=unlimited
                plans.tiers.abuse.addresses=192.0.2.66
                plans.tiers.abuse.limit=0/s
                plans.tiers.partner.keys=premium-partner
                plans.tiers.partner.limit=300/h
                plans.tiers.trial.limit=7/h
                lenient.paths=/lenient
                lenient.limit=unlimited
                lenient.tiers.trial.limit=1/h
                tenants.paths=/tenants
                tenants.key=bean:tenant
                tenants.limit=1/h
                errors.paths=/open/status
                errors.limit=3/h
                errors.count-only=404, 5xx
                ban.paths=/open/ban
                ban.key=ip
                ban.limit=1/s
                ban.ban-for=10min
                trial.paths=/open/shadow
                trial.limit=1/h leaky-bucket
                trial.max-wait=1h
                trial.mode=shadow
                """, Handlers.class, Resolvers.class, LoginStyles.class);
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @BeforeEach
    void forget() {
        app.bean(RateLimiters.class).resetAll();
    }

    private HttpResponse<String> as(String user, String path) {
        return app.get(path, FROM, address, AUTHORIZATION, basic(user, "right"));
    }

    private static void advance(long seconds) {
        app.bean(ManualTimeSource.class).advance(Duration.ofSeconds(seconds));
    }

    private static String header(HttpResponse<?> response, String name) {
        return response.headers().firstValue(name).orElse(null);
    }

    @Test
    void anAddressPolicyMeetsBadPasswordsAndAUserPolicyMeetsUsers() {
        String guesser = newAddress();
        assertThat(statuses(4, () -> app.get("/both", FROM, guesser, AUTHORIZATION, basic("ann", "wrong"))))
                .containsExactly(401, 401, 401, 429);

        assertThat(statuses(2, () -> as("ann", "/both"))).containsExactly(200, 429);
        assertThat(header(as("bob", "/both"), "RateLimit")).isEqualTo("\"address\";a=0;w=20, \"user\";a=0;w=60");
    }

    @Test
    void aTokensSubjectIsTheUserFromAnyAddress() {
        String ann = bearer(claims -> claims.subject("ann"));

        assertThat(statuses(2, () -> app.get("/both", FROM, newAddress(), AUTHORIZATION, ann)))
                .containsExactly(200, 429);
        assertThat(as("ann", "/both").statusCode()).isEqualTo(429);
        assertThat(as("bob", "/both").statusCode()).isEqualTo(200);
    }

    @Test
    void anonymousCallersAreNotOneUserAndLockNoUserOut() {
        assertThat(statuses(2, () -> app.get("/open/user", FROM, newAddress()))).containsOnly(200);
        assertThat(statuses(2, () -> app.get("/open/user", FROM, address))).containsExactly(200, 429);
        assertThat(statuses(2, () -> app.get("/open/user", FROM, address, AUTHORIZATION, basic("ann", "wrong"))))
                .containsOnly(401);

        assertThat(as("ann", "/open/user").statusCode()).isEqualTo(200);
    }

    @Test
    void badPasswordsSpendNoSharedPermit() {
        assertThat(statuses(3, () -> app.get("/shared", AUTHORIZATION, basic("ann", "wrong"))))
                .containsOnly(401);

        assertThat(statuses(2, () -> as("ann", "/shared"))).containsExactly(200, 429);
    }

    @ParameterizedTest
    @CsvSource({"/login, 302", "/%6cogin, 302", "/own/signin, 302", "/issue/signin, 200", "/ott/generate, 202"})
    void aUrlThatSecurityAnswersItselfIsLimitedPerAddressByTheDefaultKey(String url, int status) {
        assertThat(statuses(3, () -> send(form(app.request(url, FROM, address), "ann", "right"))))
                .containsExactly(status, status, 429);

        assertThat(send(form(app.request(url, FROM, newAddress()), "ann", "right"))
                        .statusCode())
                .isEqualTo(status);
    }

    @ParameterizedTest
    @CsvSource({"/login, 200", "/login?error, 200", "/default-ui.css, 200", "/logout, 204"})
    void soAreSecuritysOwnPages(String url, int status) {
        assertThat(statuses(3, () -> app.get(url, FROM, address))).containsExactly(status, status, 429);

        assertThat(app.get(url, FROM, newAddress()).statusCode()).isEqualTo(status);
    }

    @Test
    void anonymousCallersAtItsAddressCannotKeepAUserFromSigningOut() {
        String session = header(send(form(app.request("/login", FROM, address), "ann", "right")), "Set-Cookie");
        assertThat(statuses(3, () -> app.get("/logout", FROM, address))).endsWith(429);

        assertThat(app.get("/logout", FROM, address, "Cookie", session.split(";", 2)[0])
                        .statusCode())
                .isEqualTo(204);
        assertThat(app.bean(RateLimiters.class).policy("pages").decide("ann", 0).remaining())
                .isOne();
    }

    @Test
    void aLoginFilterThatCarriesOnToTheHandlerStillYieldsItsUser() {
        assertThat(List.of("ann", "bob", "ann"))
                .map(user -> send(form(app.request("/carry/on", FROM, address), user, "right"))
                        .statusCode())
                .containsExactly(200, 200, 429);
    }

    @ParameterizedTest
    @CsvSource({
        "/slow/user, 1799, 429",
        "/slow/user, 1800, 200",
        "/slow/annotated, 1799, 429",
        "/slow/annotated, 1800, 200"
    })
    void retryAfterIsTrueThoughThePolicyAheadOfAuthenticationStaysCharged(String path, long waited, int status) {
        as("ann", path);
        var refused = as("ann", path);
        assertThat(refused.body()).doesNotContain("\"slow\"");
        assertThat(retryAfter(refused)).isEqualTo("1800");

        advance(waited);

        assertThat(as("ann", path).statusCode()).isEqualTo(status);
    }

    @ParameterizedTest
    @CsvSource({
        "ann, 198.51.100.1, none, 200, 100",
        "premium, 198.51.100.1, none, 200, 1000",
        "premium, 192.0.2.1, none, 200, ",
        "premium, 192.0.2.66, none, 429, 0",
        "premium-partner, 192.0.2.66, none, 200, 300",
        "premium-partner, 192.0.2.66, trial, 200, 7",
        "premium, 198.51.100.1, throw, 200, 1000",
        "ann, 198.51.100.1, throw, 200, 100"
    })
    void tiersGoByResolverThenKeyThenAddressThenRole(String user, String from, String plan, int status, String limit) {
        var response = app.get("/plans", FROM, from, AUTHORIZATION, basic(user, "right"), "X-Plan", plan);

        assertThat(response.statusCode()).isEqualTo(status);
        assertThat(header(response, "X-RateLimit-Limit")).isEqualTo(limit);
        assertThat(retryAfter(response)).isNull();
    }

    @Test
    void anUpgradeAppliesAtOnceAndSwitchingBackAndForthGainsNothing() {
        String premium = bearer(claims -> claims.subject("ann").claim("scope", "premium"));
        app.bean(RateLimiters.class).policy("plans").tryAcquire("ann", 100);

        for (String remaining : List.of("899", "898")) {
            assertThat(as("ann", "/plans").statusCode()).isEqualTo(429);
            assertThat(header(app.get("/plans", AUTHORIZATION, premium), "X-RateLimit-Remaining"))
                    .isEqualTo(remaining);
        }
    }

    @Test
    void aTokenWithoutASubjectStillHasItsRoles() {
        var response = app.get("/plans", AUTHORIZATION, bearer(claims -> claims.claim("scope", "premium")));

        assertThat(header(response, "X-RateLimit-Limit")).isEqualTo("1000");
    }

    @Test
    void aTierResolverThatThrowsLeavesNobodyUnlimited() {
        assertThat(statuses(2, () -> as("ann", "/lenient"))).containsOnly(200);

        assertThat(statuses(2, () -> app.get("/lenient", AUTHORIZATION, basic("ann", "right"), "X-Plan", "throw")))
                .containsExactly(200, 429);
    }

    @Test
    void aKeyResolverSeesTheUserAndFallsBackToTheAddressIfItThrows() {
        assertThat(List.of("ann", "bob", "ann", "throw-1", "throw-2"))
                .map(user -> as(user, "/tenants").statusCode())
                .containsExactly(200, 200, 429, 200, 429);
    }

    @Test
    void onlyTheNamedStatusesCountAndAnExceptionIsA500() {
        var errors = app.bean(RateLimiters.class).policy("errors");
        for (int code : List.of(200, 400, 204, 404, 503)) {
            assertThat(as("ann", "/open/status?code=" + code).statusCode()).isEqualTo(code);
            int left = code == 404 ? 2 : code == 503 ? 1 : 3;
            until(() -> errors.decide("ann", 0).remaining() == left);
        }

        assertThat(statuses(2, () -> as("ann", "/open/status?code=999"))).containsExactly(500, 429);
    }

    @Test
    void aBanOutlastsTheRefillIsNotExtendedAndShowsInRetryAfter() {
        app.get("/open/ban", FROM, address);
        assertThat(retryAfter(app.get("/open/ban", FROM, address))).isEqualTo("600");

        advance(599);
        assertThat(retryAfter(app.get("/open/ban", FROM, address))).isEqualTo("1");

        advance(1);
        assertThat(app.get("/open/ban", FROM, address).statusCode()).isEqualTo(200);
    }

    @Test
    void aShadowPolicyRefusesAndDelaysNothingSendsNoHeadersAndCounts() {
        for (int i = 0; i < 5; i++) {
            var response = app.get("/open/shadow", FROM, address);
            assertThat(response.statusCode()).isEqualTo(200);
            assertThat(response.headers().map().keySet()).noneMatch(name -> name.matches("(?i).*(ratelimit|retry).*"));
        }

        assertThat(List.of("allowed", "shadowed", "rejected"))
                .map(outcome -> app.bean(MeterRegistry.class)
                        .get("ratelimit.requests")
                        .tags("policy", "trial", "outcome", outcome)
                        .functionCounter()
                        .count())
                .containsExactly(2.0, 3.0, 0.0);
    }
}
