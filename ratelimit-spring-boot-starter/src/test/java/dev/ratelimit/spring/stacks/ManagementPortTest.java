package dev.ratelimit.spring.stacks;

import static dev.ratelimit.spring.servlet.SecuredApp.AUTHORIZATION;
import static dev.ratelimit.spring.servlet.SecuredApp.FROM;
import static dev.ratelimit.spring.servlet.SecuredApp.basic;
import static dev.ratelimit.spring.servlet.SecuredApp.newAddress;
import static dev.ratelimit.spring.servlet.SecuredApp.statuses;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.servlet.SecuredApp;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.net.URI;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** An actuator with a server of its own. */
@ParameterizedClass
@EnumSource(Stack.class)
class ManagementPortTest {

    private static final String ONLY_TOMCAT = "spring.autoconfigure.exclude=org.springframework.boot.jetty"
            + ".autoconfigure.actuate.web.server.JettyServletManagementContextAutoConfiguration";

    private static TestApp app;

    @Parameter
    Stack stack;

    private final String address = newAddress();

    @BeforeParameterizedClassInvocation
    static void start(Stack stack) {
        app = TestApp.start(
                stack,
                List.of(
                        stack.choose(SecuredApp.class, SecuredWebFluxApp.class),
                        TestApp.WithSecurity.class,
                        TestApp.StoppedClock.class),
                ONLY_TOMCAT,
                "management.server.port=0",
                "management.server.address=127.0.0.1",
                "management.server.base-path=/ops",
                "management.endpoints.web.exposure.include=health,info",
                "management.endpoint.health.group.edge.include=ping",
                "management.endpoint.health.group.edge.additional-path=management:/open",
                "server.forward-headers-strategy=native",
                "ratelimit.trusted-proxies=127.0.0.1",
                "ratelimit.policies.login.paths=/**",
                "ratelimit.policies.login.key=ip",
                "ratelimit.policies.login.count-only=auth-failure",
                "ratelimit.policies.login.limit=5/15m",
                "ratelimit.policies.users.paths=/**",
                "ratelimit.policies.users.limit=2/h");
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    private static HttpResponse<String> get(TestApp from, String path, String... headers) {
        String port = from.context().getEnvironment().getProperty("local.management.port");
        return TestApp.send(HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
                .headers(headers));
    }

    private static HttpResponse<String> info(String from, String user, String password) {
        return get(app, "/ops/actuator/info", FROM, from, AUTHORIZATION, basic(user, password));
    }

    @Test
    void twelveWrongPasswordsAreRefusedFromTheSixthOnBothPorts() {
        assertThat(statuses(12, () -> info(address, "ann", "wrong")))
                .containsExactly(401, 401, 401, 401, 401, 429, 429, 429, 429, 429, 429, 429);

        assertThat(app.get("/open", FROM, address).statusCode()).isEqualTo(429);
        assertThat(info(newAddress(), "ann", "wrong").statusCode()).isEqualTo(401);
    }

    @Test
    void aClientCannotChooseItsAddressThere() {
        assertThat(statuses(6, () -> info(newAddress() + ", 10.0.0.7", "ann", "wrong")))
                .endsWith(401, 429);
    }

    @Test
    void aUserPolicySeesTheUser() {
        assertThat(statuses(3, () -> info(address, "bob", "right"))).containsExactly(200, 200, 429);
        assertThat(info(address, "cay", "right").statusCode()).isEqualTo(200);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/ops/actuator/health", "/ops/open"})
    void probesAreLeftAlone(String probe) {
        assertThat(statuses(4, () -> get(app, probe, FROM, address))).containsOnly(200);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void withoutSpringSecurityItIsLimitedUnlessLimitingIsOff(boolean enabled) {
        try (TestApp open = TestApp.start(
                stack,
                List.of(),
                ONLY_TOMCAT,
                "management.server.port=0",
                "management.server.address=127.0.0.1",
                "ratelimit.enabled=" + enabled,
                "ratelimit.policies.all.paths=/actuator/**",
                "ratelimit.policies.all.limit=1/h")) {
            assertThat(statuses(2, () -> get(open, "/actuator", "Accept", "text/html, */*")))
                    .containsExactly(200, enabled ? 429 : 200);
        }
    }

    @Test
    void theHopsOfTheMainPortAreNotBelievedThere() {
        try (TestApp open = TestApp.start(
                stack,
                List.of(),
                ONLY_TOMCAT,
                "management.server.port=0",
                "management.server.address=127.0.0.1",
                "ratelimit.trusted-hops=1",
                "ratelimit.policies.all.paths=/**",
                "ratelimit.policies.all.limit=1/h")) {
            assertThat(statuses(2, () -> get(open, "/actuator", FROM, newAddress())))
                    .containsExactly(200, 429);
            assertThat(statuses(2, () -> open.get("/missing", FROM, newAddress())))
                    .containsOnly(404);
        }
    }
}
