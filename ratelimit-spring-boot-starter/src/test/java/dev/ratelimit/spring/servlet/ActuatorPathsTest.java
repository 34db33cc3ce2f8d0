package dev.ratelimit.spring.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Server;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** An application with a servlet path, and an actuator that is not where it usually is. */
class ActuatorPathsTest {

    private static TestApp app;

    @RestController
    static class Handlers {
        @GetMapping("/**")
        String any() {
            return "ok";
        }
    }

    @BeforeAll
    static void start() {
        app = TestApp.start(
                List.of(Handlers.class, TestApp.StoppedClock.class),
                "spring.mvc.servlet.path=/api",
                "management.endpoints.web.base-path=/ops/",
                "management.endpoints.web.exposure.include=health,info",
                "management.endpoints.web.path-mapping.health=status",
                "management.endpoint.health.probes.enabled=true",
                "management.endpoint.health.probes.add-additional-paths=true",
                "management.endpoint.health.group.edge.include=ping",
                "management.endpoint.health.group.edge.additional-path=server:/edge",
                "ratelimit.policies.all.paths=/**",
                "ratelimit.policies.all.exclude=/short/**, /api/long/**",
                "ratelimit.policies.all.limit=1/min",
                "ratelimit.policies.all.key=header:X-Client",
                "ratelimit.policies.named.paths=/short/a, /api/long/a, /ops/status/readiness",
                "ratelimit.policies.passwords.paths=/ops/**",
                "ratelimit.policies.passwords.key=ip",
                "ratelimit.policies.passwords.count-only=auth-failure",
                "ratelimit.policies.passwords.limit=1/min",
                "ratelimit.policies.named.limit=1/min");
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @BeforeEach
    void exhaustTheCatchAll() {
        app.bean(RateLimiters.class).resetAll();
        app.get("/api/a");
    }

    @ParameterizedTest
    @ValueSource(strings = {"/ops/status", "/ops/status/liveness", "/livez", "/readyz", "/edge"})
    void aCatchAllLeavesProbesAlone(String probe) {
        assertThat(app.get("/api" + probe).body()).contains("\"UP\"");
    }

    @ParameterizedTest
    @ValueSource(strings = {"/ops/info", "/actuator/health", "/ops/status-page", "/ops/status/../../a"})
    void whatOnlyLooksLikeAProbeIsLimited(String path) {
        assertThat(app.raw("GET /api" + path).status()).isEqualTo(429);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/short/a", "/long/a", "/ops/status/readiness"})
    void aPatternWorksWithOrWithoutTheServletPathAndMayNameAProbe(String path) {
        assertThat(app.get("/api" + path).statusCode()).isEqualTo(200);
        assertThat(app.get("/api" + path).body()).contains("\"violated-policies\":[\"named\"]");
    }

    @Test
    void aProbeIsNoWayRoundALimitOnFailedLogins() {
        app.bean(RateLimiters.class).policy("passwords").tryAcquire("127.0.0.1");

        assertThat(app.get("/api/ops/status", "Authorization", "Basic YTpi").body())
                .contains("[\"passwords\"]");
        assertThat(app.get("/api/ops/status").statusCode()).isEqualTo(200);
    }

    @Test
    void theHealthPathIsNoProbeWhereTheActuatorHasAPortOfItsOwn() {
        try (TestApp apart = TestApp.startBare(
                Server.TOMCAT,
                List.of(Handlers.class),
                "management.server.port=0",
                "management.endpoints.web.base-path=/",
                "ratelimit.policies.all.paths=/**",
                "ratelimit.policies.all.limit=0/s")) {
            assertThat(apart.get("/health/records").statusCode()).isEqualTo(429);
        }
    }

    @Test
    void tenThousandClientsOnAsManyUrlsMakeNoMoreMetersThanOne() {
        visit(0, 1);
        Set<Meter.Id> forOneClient = meters();

        visit(1, 10_000);

        assertThat(meters()).isEqualTo(forOneClient).anyMatch(id -> id.getName().equals("ratelimit.requests"));
        assertThat(app.bean(MeterRegistry.class)
                        .get("ratelimit.keys")
                        .tag("policy", "all")
                        .gauge()
                        .value())
                .isGreaterThanOrEqualTo(10_000);
    }

    /** Every hundredth client comes back and is refused. Requests share connections, to keep this short. */
    private static void visit(int from, int to) {
        for (int first = from; first < to; first += 50) {
            StringBuilder requests = new StringBuilder();
            for (int client = first; client < Math.min(to, first + 50); client++) {
                String request =
                        "GET /api/" + client + " HTTP/1.1\r\nHost: localhost\r\nX-Client: " + client + "\r\n\r\n";
                requests.append(request.repeat(client % 100 == 0 ? 2 : 1));
            }
            requests.insert(requests.length() - 2, "Connection: close\r\n");
            assertThat(app.exchange(requests.toString())).startsWith("HTTP/1.1 200");
        }
    }

    /** Boot's own meters of requests are included: a refusal must not put its URL into those either. */
    private static Set<Meter.Id> meters() {
        return app.bean(MeterRegistry.class).getMeters().stream()
                .map(Meter::getId)
                .filter(id -> id.getName().matches("(ratelimit|http\\.server)\\..*"))
                .collect(Collectors.toSet());
    }
}
