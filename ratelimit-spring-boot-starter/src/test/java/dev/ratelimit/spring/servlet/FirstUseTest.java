package dev.ratelimit.spring.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.support.TestApp;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

class FirstUseTest {

    @RestController
    static class Search {
        @GetMapping("/api/search")
        @RateLimited("2/min")
        String search() {
            return "found";
        }
    }

    @Test
    void anAnnotationAndAPathPolicyGiveA429AndMetrics() {
        try (TestApp app = TestApp.start(
                List.of(Search.class, TestApp.StoppedClock.class),
                "ratelimit.policies.api.paths=/api/**",
                "ratelimit.policies.api.limit=100/min",
                "management.endpoints.web.exposure.include=metrics")) {
            assertThat(app.get("/api/search").statusCode()).isEqualTo(200);
            assertThat(app.get("/api/search").statusCode()).isEqualTo(200);

            var refused = app.get("/api/search");

            assertThat(refused.statusCode()).isEqualTo(429);
            assertThat(refused.headers().allValues("Retry-After")).containsExactly("30");
            assertThat(refused.headers().allValues("RateLimit"))
                    .containsExactly("\"api\";a=98;w=2, \"Search.search\";a=0;w=30");
            assertThat(app.get("/actuator/metrics/ratelimit.requests?tag=outcome:rejected")
                            .body())
                    .contains("\"value\":1.0");
        }
    }
}
