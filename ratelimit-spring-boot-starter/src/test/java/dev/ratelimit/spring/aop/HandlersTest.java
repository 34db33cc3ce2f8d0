package dev.ratelimit.spring.aop;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Server;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.annotation.RequestScope;
import org.springframework.web.service.annotation.GetExchange;
import org.springframework.web.service.annotation.HttpExchange;

/** The ways of declaring a request handler. Each has a limit of 2, and most have it by their path as well. */
class HandlersTest {

    private static TestApp app;

    @RestController
    public interface Api {
        @GetMapping("/interface")
        @RateLimited(policy = "named")
        String report();
    }

    static class BehindAnInterface implements Api {
        @Override
        public String report() {
            return "ok";
        }
    }

    @RestController
    @HttpExchange("/exchange")
    @RateLimited(value = "2/min", key = "path:id")
    static class Exchanges {
        @GetExchange("/shared/{id}")
        String shared() {
            return "ok";
        }

        @GetExchange("/own")
        @RateLimited(policy = "named")
        String own() {
            return "ok";
        }
    }

    abstract static class Hidden {
        @GetMapping("/inherited")
        @RateLimited(policy = "named")
        public String inherited() {
            return "ok";
        }
    }

    /** The compiler gives this a bridge to the method of its less visible superclass. */
    @RestController
    public static class Heir extends Hidden {}

    @RestController
    @RequestScope
    static class Scoped {
        @GetMapping("/scoped")
        @RateLimited(policy = "named")
        String scoped() {
            return "ok";
        }
    }

    @BeforeAll
    static void start() {
        app = TestApp.startBare(
                Server.TOMCAT,
                List.of(BehindAnInterface.class, Exchanges.class, Heir.class, Scoped.class, TestApp.StoppedClock.class),
                "ratelimit.policies.named.limit=2/min",
                "ratelimit.policies.named.key=param:case",
                "ratelimit.policies.named.paths=/interface, /exchange/own, /inherited, /scoped");
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @Test
    void theInterfaceIsWhatIsProxied() {
        assertThat(Proxy.isProxyClass(app.bean(Api.class).getClass())).isTrue();
    }

    @ParameterizedTest
    @ValueSource(strings = {"/interface", "/exchange/shared/7", "/exchange/own", "/inherited", "/scoped"})
    void aHandlerIsChargedOnceAndSendsItsQuota(String path) {
        assertThat(Stream.generate(() -> app.get(path + "?case=" + path)).limit(3))
                .map(response ->
                        response.statusCode() + " " + response.headers().allValues("X-RateLimit-Remaining"))
                .containsExactly("200 [1]", "200 [0]", "429 [0]");
    }
}
