package dev.ratelimit.spring.reactive;

import static dev.ratelimit.spring.servlet.SecuredApp.basic;
import static dev.ratelimit.spring.servlet.SecuredApp.retryAfter;
import static dev.ratelimit.spring.support.GatedTime.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.springframework.security.config.Customizer.withDefaults;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.KeyUsage;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.http.HttpRequest;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.context.annotation.Bean;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.security.authentication.BadCredentialsException;
import org.springframework.security.authentication.ReactiveAuthenticationManager;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.config.web.server.SecurityWebFiltersOrder;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.security.web.server.authentication.HttpStatusServerEntryPoint;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.WebFilter;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;

/** Under {@code count-only}, a request counts by its real answer, whoever gives that and whether or not the client waits. */
class HangUpTest {

    private static final String ADDRESS = "127.0.0.1";
    private static final String FORM = "Content-Type: application/x-www-form-urlencoded";

    private static TestApp app;
    private static volatile Sinks.Empty<Void> gate = Sinks.empty();

    static class Passwords {
        @RateLimited(policy = "login")
        public Mono<String> check() {
            return Mono.delay(Duration.ofMillis(1)).then(Mono.error(new BadCredentialsException("wrong")));
        }
    }

    @RestController
    static class Application {
        private final Passwords passwords;

        Application(Passwords passwords) {
            this.passwords = passwords;
        }

        @RequestMapping({"/login/basic", "/login/open/ok", "/sent/ok"})
        String ok() {
            return "ok";
        }

        @GetMapping({"/login/open/status/{status}", "/sent/status/{status}"})
        Mono<ResponseEntity<Void>> slow(@PathVariable int status) {
            return gate.asMono().thenReturn(ResponseEntity.status(status).build());
        }

        @GetMapping("/login/queue")
        @RateLimited(name = "queue", value = "1/min", key = "global", maxWait = "1h")
        String queued() {
            return "ok";
        }

        @GetMapping("/recovers")
        Mono<String> recovers() {
            return passwords.check().onErrorReturn("try again");
        }

        @Bean
        ReactiveAuthenticationManager manager() {
            return given -> gate.asMono()
                    .then(
                            given.getCredentials().equals("right")
                                    ? Mono.just(
                                            UsernamePasswordAuthenticationToken.authenticated("ann", null, List.of()))
                                    : Mono.error(new BadCredentialsException("wrong")));
        }

        @Bean
        SecurityWebFilterChain chain(ServerHttpSecurity http) {
            WebFilter own = (exchange, chain) -> {
                ServerHttpRequest request = exchange.getRequest();
                Mono<Void> rejects =
                        Mono.fromRunnable(() -> exchange.getResponse().setRawStatusCode(401));
                return switch (request.getPath().value()) {
                    case "/login/json" ->
                        request.getBody().map(DataBufferUtils::release).then(rejects);
                    case "/login/fields" -> exchange.getFormData().then(rejects);
                    case "/login/form" -> gate.asMono().then(chain.filter(exchange));
                    default -> chain.filter(exchange);
                };
            };
            return http.csrf(csrf -> csrf.disable())
                    .addFilterAt(own, SecurityWebFiltersOrder.FIRST)
                    .authorizeExchange(requests -> requests.pathMatchers("/login/open/**", "/sent/**", "/recovers")
                            .permitAll()
                            .anyExchange()
                            .authenticated())
                    .exceptionHandling(errors ->
                            errors.authenticationEntryPoint(new HttpStatusServerEntryPoint(HttpStatus.UNAUTHORIZED)))
                    .formLogin(login -> login.loginPage("/login/form"))
                    .httpBasic(withDefaults())
                    .build();
        }
    }

    @BeforeAll
    static void start() {
        app = TestApp.start(
                Stack.WEBFLUX,
                List.of(Application.class, Passwords.class, TestApp.WithSecurity.class, TestApp.StoppedClock.class),
                """
                login.paths=/login/**
                login.key=ip
                login.limit=1/15m
                login.count-only=auth-failure
                login.ban-for=1h
                sent.paths=/sent/**
                sent.key=ip
                sent.limit=1/15m
                sent.count-only=201, 401
                sent.ban-for=1h
                slot.paths=/**
                slot.key=ip
                slot.limit=9 concurrent
                """.lines().map("ratelimit.policies."::concat).toArray(String[]::new));
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @BeforeEach
    void reset() {
        until(() -> quota("slot", ADDRESS).remaining() == 9);
        app.bean(RateLimiters.class).resetAll();
        gate = Sinks.empty();
    }

    private static KeyUsage.Quota quota(String policy, String key) {
        return app.bean(RateLimiters.class).policy(policy).usage(key).quotas().get(0);
    }

    /** Hangs up once the request waits at the gate, and returns when that has freed its slot. */
    private static void hangUp(String methodAndPath, String header, String body) throws IOException {
        try (Socket socket = new Socket(InetAddress.getByAddress(new byte[] {127, 0, 0, 1}), app.port())) {
            String request = methodAndPath + " HTTP/1.1\r\nHost: localhost\r\n" + header + "\r\nContent-Length: "
                    + body.length() + "\r\n\r\n" + body;
            socket.getOutputStream().write(request.getBytes(StandardCharsets.US_ASCII));
            until(() -> gate.currentSubscriberCount() == 1);
            assertThat(quota("slot", ADDRESS).remaining()).isEqualTo(8);
        }
        until(() -> quota("slot", ADDRESS).remaining() == 9);
    }

    private static void assertCounted(String policy, boolean counted) {
        if (counted) {
            until(() -> "3600".equals(retryAfter(app.get(policy.equals("sent") ? "/sent/ok" : "/login/open/ok"))));
        } else {
            until(() -> quota(policy, ADDRESS).remaining() == 1);
        }
    }

    @ParameterizedTest
    @CsvSource({"wrong, true", "right, false"})
    void aPasswordCheckCountsByItsResult(String password, boolean counted) throws IOException {
        hangUp("POST /login/basic", "Authorization: " + basic("ann", password), "unread");

        gate.tryEmitEmpty();

        assertCounted("login", counted);
    }

    @ParameterizedTest
    @CsvSource({
        "login, /login/open/status/401, true",
        "login, /login/open/status/200, false",
        "sent, /sent/status/401, true",
        "sent, /sent/status/201, true",
        "sent, /sent/status/404, false"
    })
    void aHandlerCountsByTheStatusThatNobodyHasWaitedFor(String policy, String path, boolean counted)
            throws IOException {
        hangUp("GET " + path, "X-Password: guess", "");

        gate.tryEmitEmpty();

        assertCounted(policy, counted);
    }

    @Test
    void aFormThatWentWithTheConnectionIsNoFailedLogin() throws IOException {
        hangUp("POST /login/form", FORM, "username=ann&password=right");

        gate.tryEmitEmpty();

        assertCounted("login", false);
    }

    @Test
    void aRequestWithoutAClientJoinsNoQueue() throws IOException {
        app.bean(RateLimiters.class).policy("queue").tryAcquire("global");
        hangUp("GET /login/queue", "Authorization: " + basic("ann", "right"), "");

        gate.tryEmitEmpty();

        assertCounted("login", false);
        assertThat(quota("queue", "global").resetAfterSeconds()).isEqualTo(60);
    }

    @Test
    void aRequestWithoutAClientOrAnAnswerIsCancelledAfterThirtySecondsAndCountsNothing() throws IOException {
        hangUp("GET /sent/status/201", "Accept: */*", "");
        assertThat(gate.currentSubscriberCount()).isOne();

        app.bean(ManualTimeSource.class).advance(Duration.ofSeconds(30));

        until(() -> gate.currentSubscriberCount() == 0);
        assertCounted("sent", false);
    }

    @ParameterizedTest
    @CsvSource({
        "/login/json, application/json, {}, true",
        "/login/basic, application/json, {}, false",
        "/login/fields, application/x-www-form-urlencoded, password=a, true",
        "/login/fields, application/x-www-form-urlencoded, _csrf=a, false"
    })
    void aFiltersOwn401CountsIfItHasReadCredentialsInTheBody(String path, String type, String body, boolean counted) {
        var response =
                TestApp.send(app.request(path, "Content-Type", type).POST(HttpRequest.BodyPublishers.ofString(body)));

        assertThat(response.statusCode()).isEqualTo(401);
        assertCounted("login", counted);
    }

    @Test
    void aRejectionThatAControllerRecoversFromCountsIfItComesFromALimitedMethod() {
        assertThat(app.get("/recovers").body()).isEqualTo("try again");

        assertCounted("login", true);
    }
}
