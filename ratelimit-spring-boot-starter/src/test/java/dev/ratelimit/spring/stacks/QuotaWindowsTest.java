package dev.ratelimit.spring.stacks;

import static dev.ratelimit.spring.servlet.SecuredApp.retryAfter;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** The {@code w} of the quota headers. */
@ParameterizedClass
@EnumSource(Stack.class)
class QuotaWindowsTest {

    private static TestApp app;

    @Parameter
    Stack stack;

    @RestController
    static class Handlers {
        @GetMapping("/**")
        void any() {}

        @GetMapping("/annotated")
        @RateLimited(name = "annotated", value = "10/min", cost = "4")
        void annotated() {}
    }

    @BeforeParameterizedClassInvocation
    static void start(Stack stack) {
        app = TestApp.startBare(
                stack,
                List.of(Handlers.class, TestApp.StoppedClock.class),
                "ratelimit.policies.costly.paths=/costly",
                "ratelimit.policies.costly.cost=4",
                "ratelimit.policies.costly.limit=10/min, 11/2min, 100/h",
                "ratelimit.policies.monthly.paths=/monthly",
                "ratelimit.policies.monthly.limit=100/month");
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            /costly    | "costly:1";a=2;w=12, "costly:2";a=3;w=12, "costly:3";a=92;w=288
            /annotated | "annotated";a=2;w=12
            """)
    void aLimitThatRefusesACostNamesNoLaterTimeThanRetryAfter(String path, String header) {
        app.get(path);
        app.get(path);

        var refused = app.get(path);

        assertThat(retryAfter(refused)).isEqualTo("12");
        assertThat(refused.headers().firstValue("RateLimit")).hasValue(header);
    }

    @Test
    void aMonthIsAsLongAsThatMonth() {
        for (int days : List.of(31, 28, 31, 30)) {
            Duration month = Duration.ofDays(days);

            assertThat(app.get("/monthly").headers().firstValue("RateLimit-Policy"))
                    .hasValue("\"monthly\";q=100;w=" + month.toSeconds());

            app.bean(ManualTimeSource.class).advance(month);
        }
    }
}
