package dev.ratelimit.spring.servlet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.Programs;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Server;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

class ProxiesTest {

    private static final String FORWARDED_FOR = "X-Forwarded-For";
    private static final String STRATEGY = "server.request.header.forwarded.strategy=";
    private static final String RFC_7239 = "server.request.header.forwarded.naming=rfc-7239";
    private static final String TRUSTED = "ratelimit.trusted-proxies=127.0.0.1, 10.0.0.0/8";

    @RestController
    static class Handlers {
        @GetMapping("/a")
        String any() {
            return "ok";
        }
    }

    static Stream<Arguments> setUps() {
        return Stream.of(
                arguments(Server.TOMCAT, FORWARDED_FOR, List.of(TRUSTED)),
                arguments(Server.TOMCAT, FORWARDED_FOR, List.of(STRATEGY + "web-server")),
                arguments(Server.TOMCAT, FORWARDED_FOR, List.of("server.forward-headers-strategy=framework")),
                arguments(Server.TOMCAT, FORWARDED_FOR, List.of("spring.main.cloud-platform=kubernetes")),
                arguments(Server.TOMCAT, "Forwarded", List.of(STRATEGY + "framework", RFC_7239)),
                arguments(Server.TOMCAT, "X-Real-IP", List.of("server.tomcat.remoteip.remote-ip-header=X-Real-IP")),
                arguments(Server.JETTY, FORWARDED_FOR, List.of(TRUSTED)),
                arguments(Server.JETTY, FORWARDED_FOR, List.of("server.forward-headers-strategy=native")),
                arguments(Server.JETTY, FORWARDED_FOR, List.of(STRATEGY + "framework")),
                arguments(Server.JETTY, "Forwarded", List.of(STRATEGY + "web-server", RFC_7239)),
                arguments(
                        Server.JETTY,
                        "X-Real-IP",
                        List.of(STRATEGY + "web-server", "ratelimit.forwarded-header=x-real-ip")));
    }

    @ParameterizedTest
    @MethodSource("setUps")
    void theClientIsTheRightmostUntrustedEntry(Server server, String header, List<String> properties) {
        try (TestApp app = start(server, properties.toArray(String[]::new))) {
            assertCharged(app, "203.0.113.7", line(header, "203.0.113.7"));
            assertCharged(app, "203.0.113.7", line(header, "203.0.113.7:5001"));
            assertCharged(app, "203.0.113.7", line(header, "[::ffff:203.0.113.7]"));
            assertCharged(app, "2001:db8::/64", line(header, "[2001:db8::1]:5001"));
            assertCharged(app, "203.0.113.7", line(header, "198.51.100.1", "10.0.0.9", "203.0.113.7", "10.0.0.1"));
            assertCharged(
                    app,
                    "203.0.113.7",
                    line(header, "198.51.100.1"),
                    line(header, "203.0.113.7"),
                    line(header, "10.0.0.1"));
            assertCharged(app, "10.0.0.9", line(header, "10.0.0.9", "10.0.0.1"));
            assertCharged(app, "127.0.0.1", line(header, "198.51.100.1", "unknown"));
            assertCharged(app, "127.0.0.1");
            for (String other : List.of(FORWARDED_FOR, "Forwarded", "X-Real-IP")) {
                if (!other.equals(header)) {
                    assertCharged(app, "127.0.0.1", line(other, "198.51.100.1"));
                    assertCharged(app, "203.0.113.7", line(other, "198.51.100.1"), line(header, "203.0.113.7"));
                }
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT, web-server", "TOMCAT, framework", "JETTY, web-server"})
    void anUntrustedPeerIsTheClientWhateverTheServerBelieves(Server server, String strategy) {
        try (TestApp app = start(server, STRATEGY + strategy, "ratelimit.trusted-proxies=10.0.0.0/8")) {
            assertCharged(app, "127.0.0.1", line(FORWARDED_FOR, "10.0.0.1", "203.0.113.7"));
        }
    }

    @Test
    void proxiesThatTomcatWasToldOfAreTrusted() {
        try (TestApp app = start(
                Server.TOMCAT,
                STRATEGY + "web-server",
                "server.tomcat.remoteip.internal-proxies=127.0.0.0/8, 192.0.2.0/24",
                "server.tomcat.remoteip.trusted-proxies=198[.]51[.]100[.][0-9]{1,3}")) {
            assertCharged(app, "10.0.0.1", line(FORWARDED_FOR, "203.0.113.7", "10.0.0.1", "198.51.100.1", "192.0.2.1"));
        }
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void byDefaultTheHeaderChangesNothingAndOneLogLineNamesTheProperty(CapturedOutput log) {
        try (TestApp app = start(Server.TOMCAT, "spring.main.cloud-platform=none")) {
            assertCharged(app, "127.0.0.1", line(FORWARDED_FOR, "203.0.113.7"));
            assertThat(log).doesNotContain("ratelimit.trusted-proxies");

            for (int i = 0; i < 30; i++) {
                assertThat(app.raw("GET /a", line(FORWARDED_FOR, "203.0.113." + i))
                                .status())
                        .isEqualTo(429);
            }

            assertThat(log.getAll()).containsOnlyOnce("ratelimit.trusted-proxies");
        }
    }

    @Test
    @EnabledOnOs(value = OS.LINUX, disabledReason = "Elsewhere loopback has only one address")
    void behindNginxEachClientHasOneBudgetWhateverItClaims(@TempDir Path folder) throws Exception {
        Path program = Programs.require("nginx");
        try (TestApp app = start(Server.TOMCAT, STRATEGY + "framework", "ratelimit.trusted-proxies=127.0.0.2");
                Nginx nginx = new Nginx(program, folder, "127.0.0.2", app.port())) {
            assertThat(nginx.statusFor("127.0.0.3", "/a", "203.0.113.7")).isEqualTo(200);
            assertThat(nginx.statusFor("127.0.0.3", "/a", "203.0.113.8")).isEqualTo(429);
            assertThat(nginx.statusFor("127.0.0.3", "/a", "127.0.0.4, 127.0.0.2"))
                    .isEqualTo(429);
            assertThat(nginx.statusFor("127.0.0.4", "/a", "127.0.0.3")).isEqualTo(200);
        }
    }

    private static TestApp start(Server server, String... properties) {
        return TestApp.startBare(
                server,
                List.of(Handlers.class, TestApp.StoppedClock.class),
                Stream.concat(
                                Stream.of(properties),
                                Stream.of("paths=/a", "key=ip", "limit=1/min")
                                        .map(line -> "ratelimit.policies.a." + line))
                        .toArray(String[]::new));
    }

    private static String line(String header, String... entries) {
        return Stream.of(entries)
                .map(entry -> header.equals("Forwarded") ? "for=\"" + entry + "\";proto=http" : entry)
                .collect(Collectors.joining(", ", header + ": ", ""));
    }

    private static void assertCharged(TestApp app, String client, String... headerLines) {
        RateLimiters limiters = app.bean(RateLimiters.class);
        limiters.resetAll();

        assertThat(app.raw("GET /a", headerLines).status())
                .as("%s", List.of(headerLines))
                .isEqualTo(200);
        assertThat(limiters.policy("a").decide(client, 0).remaining())
                .as("left to %s after %s", client, List.of(headerLines))
                .isZero();
    }
}
