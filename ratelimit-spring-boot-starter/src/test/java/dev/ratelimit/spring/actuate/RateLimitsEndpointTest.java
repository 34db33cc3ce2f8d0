package dev.ratelimit.spring.actuate;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.TestApp;
import java.util.List;
import org.junit.jupiter.api.Test;

class RateLimitsEndpointTest {

    @Test
    void showsPoliciesRefusedKeysAndOneKeysState() {
        try (TestApp app = TestApp.start(
                List.of(TestApp.StoppedClock.class),
                "ratelimit.policies.api.paths=/api/**",
                "ratelimit.policies.api.limit=1/min",
                "management.endpoints.web.exposure.include=ratelimits")) {
            app.get("/api/a");
            app.get("/api/a");

            assertThat(app.get("/actuator/ratelimits").body())
                    .startsWith("{\"policies\":{\"api\":{\"limits\":[\"1/min\"],\"allowed\":1,\"rejected\":1,");
            assertThat(app.get("/actuator/ratelimits/api").body())
                    .contains("\"topRejected\":[{\"key\":\"ip=127.0.0.1\",\"tier\":\"default\",\"rejected\":1}]");
            assertThat(app.get("/actuator/ratelimits/api?key=ip=127.0.0.1").body())
                    .contains("\"remaining\":0,\"retryAfterSeconds\":60");
        }
    }
}
