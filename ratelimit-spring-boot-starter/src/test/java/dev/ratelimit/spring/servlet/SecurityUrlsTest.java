package dev.ratelimit.spring.servlet;

import static dev.ratelimit.spring.servlet.SecuredApp.FROM;
import static dev.ratelimit.spring.servlet.SecuredApp.form;
import static dev.ratelimit.spring.servlet.SecuredApp.newAddress;
import static dev.ratelimit.spring.servlet.SecuredApp.statuses;
import static dev.ratelimit.spring.support.TestApp.send;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.TestApp;
import jakarta.servlet.http.HttpServletRequest;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.annotation.Bean;
import org.springframework.core.annotation.Order;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.oauth2.client.registration.ClientRegistration;
import org.springframework.security.oauth2.client.registration.ClientRegistrationRepository;
import org.springframework.security.oauth2.client.registration.InMemoryClientRegistrationRepository;
import org.springframework.security.oauth2.client.web.DefaultOAuth2AuthorizationRequestResolver;
import org.springframework.security.oauth2.client.web.OAuth2AuthorizationRequestResolver;
import org.springframework.security.oauth2.core.AuthorizationGrantType;
import org.springframework.security.oauth2.core.endpoint.OAuth2AuthorizationRequest;
import org.springframework.security.web.SecurityFilterChain;

/** Passkeys and redirects to a provider, which Spring Security answers without a handler. No redirect is followed. */
@ExtendWith(OutputCaptureExtension.class)
class SecurityUrlsTest {

    private static TestApp app;

    record Wrapping(OAuth2AuthorizationRequestResolver inner) implements OAuth2AuthorizationRequestResolver {
        @Override
        public OAuth2AuthorizationRequest resolve(HttpServletRequest request) {
            return inner.resolve(request);
        }

        @Override
        public OAuth2AuthorizationRequest resolve(HttpServletRequest request, String id) {
            return inner.resolve(request, id);
        }
    }

    static class Chains {

        @Bean
        ClientRegistrationRepository providers() {
            return new InMemoryClientRegistrationRepository(ClientRegistration.withRegistrationId("idp")
                    .clientId("shop")
                    .authorizationGrantType(AuthorizationGrantType.AUTHORIZATION_CODE)
                    .redirectUri("{baseUrl}/login/oauth2/code/idp")
                    .authorizationUri("https://idp.invalid/authorize")
                    .tokenUri("https://idp.invalid/token")
                    .build());
        }

        @Bean
        @Order(1)
        SecurityFilterChain usual(HttpSecurity http) throws Exception {
            return http.securityMatcher("/oauth2/**", "/webauthn/**", "/login/webauthn")
                    .csrf(csrf -> csrf.disable())
                    .oauth2Login(login -> {})
                    .webAuthn(passkeys ->
                            passkeys.rpName("Shop").rpId("localhost").allowedOrigins("http://localhost"))
                    .build();
        }

        @Bean
        @Order(2)
        SecurityFilterChain moved(HttpSecurity http, ClientRegistrationRepository providers) throws Exception {
            var resolver = new Wrapping(new Wrapping(new DefaultOAuth2AuthorizationRequestResolver(providers, "/sso")));
            return http.securityMatcher("/sso/**")
                    .oauth2Login(login ->
                            login.authorizationEndpoint(endpoint -> endpoint.authorizationRequestResolver(resolver)))
                    .build();
        }
    }

    @BeforeAll
    static void start() {
        app = SecuredApp.start("""
                entry.paths=/webauthn/**, /oauth2/**, /sso/**
                entry.limit=2/min
                """, Chains.class);
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    private static HttpResponse<String> call(String method, String path, String... headers) {
        return send(app.request(path, headers).method(method, HttpRequest.BodyPublishers.noBody()));
    }

    @Test
    void aLimitedUrlIsNotReportedAsCoveringNothing(CapturedOutput startup) {
        assertThat(startup.getAll().lines().filter(line -> line.contains("/sso/**")))
                .isNotEmpty()
                .noneMatch(line -> line.contains("WARN"));
    }

    @ParameterizedTest
    @CsvSource({
        "GET, /oauth2/authorization/idp, 302",
        "GET, /sso/idp, 302",
        "POST, /webauthn/authenticate/options, 200",
        "POST, /webauthn/register/options, 400",
        "POST, /webauthn/register, 400"
    })
    void theDefaultKeyLimitsEachAddress(String method, String path, int status) {
        String address = newAddress();

        assertThat(statuses(3, () -> call(method, path, FROM, address))).containsExactly(status, status, 429);
        assertThat(call(method, path, FROM, newAddress()).statusCode()).isEqualTo(status);
    }

    @Test
    void aUserWhoRegistersAPasskeyHasOneBudgetAtAnyAddress() {
        String session = send(form(app.request("/login"), "ann", "right"))
                .headers()
                .firstValue("Set-Cookie")
                .orElseThrow()
                .split(";", 2)[0];

        assertThat(statuses(3, () -> call("POST", "/webauthn/register/options", FROM, newAddress(), "Cookie", session)))
                .containsExactly(200, 200, 429);
    }
}
