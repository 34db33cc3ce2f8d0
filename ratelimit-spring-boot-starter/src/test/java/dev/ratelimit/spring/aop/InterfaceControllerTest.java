package dev.ratelimit.spring.aop;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.support.TestApp;
import java.lang.reflect.Proxy;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

class InterfaceControllerTest {

    @RestController
    public interface Api {
        @GetMapping("/report")
        @RateLimited(policy = "reports")
        String report();
    }

    static class Reports implements Api {
        @Override
        public String report() {
            return "report";
        }
    }

    @Test
    void behindAnInterfaceProxyAHandlerAndItsPathChargeAPolicyOnce() {
        try (TestApp app = TestApp.start(
                List.of(Reports.class, TestApp.StoppedClock.class),
                "spring.aop.proxy-target-class=false",
                "ratelimit.policies.reports.limit=2/min",
                "ratelimit.policies.reports.paths=/report")) {
            assertThat(Proxy.isProxyClass(app.bean(Api.class).getClass())).isTrue();
            assertThat(Stream.generate(() -> app.get("/report")).limit(3).map(HttpResponse::statusCode))
                    .containsExactly(200, 200, 429);
        }
    }
}
