package dev.ratelimit.spring.stacks;

import static dev.ratelimit.spring.servlet.SecuredApp.FROM;
import static dev.ratelimit.spring.servlet.SecuredApp.newAddress;
import static dev.ratelimit.spring.servlet.SecuredApp.statuses;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Whichever way Boot has rewritten a request, the client is the entry that the trusted proxy wrote. */
class ForwardedStrategiesTest {

    private static TestApp start(Stack stack, String strategy, String proxies) {
        return TestApp.start(
                stack,
                List.of(),
                "server.forward-headers-strategy=" + strategy,
                "ratelimit.trusted-proxies=" + proxies,
                "ratelimit.policies.all.paths=/**",
                "ratelimit.policies.all.key=ip",
                "ratelimit.policies.all.limit=1/h");
    }

    @ParameterizedTest
    @CsvSource({"SERVLET, framework", "WEBFLUX, none", "WEBFLUX, native", "WEBFLUX, framework"})
    void aClientCannotChooseItsAddressThroughATrustedProxy(Stack stack, String strategy) {
        try (TestApp app = start(stack, strategy, "127.0.0.1")) {
            assertThat(statuses(2, () -> app.get("/a", FROM, newAddress() + ", 203.0.113.7")))
                    .containsExactly(404, 429);
            assertThat(app.get("/a", FROM, "203.0.113.8").statusCode()).isEqualTo(404);
        }
    }

    @ParameterizedTest
    @CsvSource({"SERVLET, framework", "WEBFLUX, native", "WEBFLUX, framework"})
    void theHeadersOfAnUntrustedPeerAreIgnored(Stack stack, String strategy) {
        try (TestApp app = start(stack, strategy, "none")) {
            assertThat(statuses(2, () -> app.get("/a", FROM, newAddress()))).containsExactly(404, 429);
            assertThat(app.get("/a", "Forwarded", "for=" + newAddress()).statusCode())
                    .isEqualTo(429);
        }
    }
}
