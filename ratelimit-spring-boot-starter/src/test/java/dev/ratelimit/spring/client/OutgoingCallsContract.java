package dev.ratelimit.spring.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import com.jayway.jsonpath.JsonPath;
import com.sun.net.httpserver.HttpServer;
import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.service.annotation.GetExchange;

/** What holds for every kind of client. */
abstract class OutgoingCallsContract {
    static final String HOST = "127.0.0.1";
    static final AtomicInteger calls = new AtomicInteger();
    static volatile int status;
    private static volatile String retryAfter;
    private static HttpServer provider;
    static TestApp app;
    static RateLimiters limiters;

    private static volatile OutgoingCallsContract current;

    /** Calls the provider under a policy, and returns the body. */
    abstract String call(String policy);

    /** Returns what this client throws for a status that is an error. */
    abstract Class<? extends Exception> errorStatus();

    interface Provider {
        @GetExchange("/")
        String call();
    }

    @RestController
    static class Front {
        @GetMapping("/front")
        @RateLimited(value = "50/min", name = "front")
        String front() {
            return current.call("provider");
        }
    }

    @BeforeAll
    static void start() throws IOException {
        provider = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        provider.createContext("/", exchange -> {
            calls.incrementAndGet();
            if (retryAfter != null) {
                exchange.getResponseHeaders().add("Retry-After", retryAfter);
            }
            exchange.sendResponseHeaders(status, 2);
            exchange.getResponseBody().write(new byte[] {'o', 'k'});
            exchange.close();
        });
        provider.start();
        app = TestApp.startBare(
                TestApp.Server.TOMCAT,
                List.of(Front.class, TestApp.StoppedClock.class),
                "ratelimit.policies.provider.limit=2/min, 1 concurrent",
                "ratelimit.policies.single.limit=1 concurrent",
                "ratelimit.policies.patient.limit=1/100ms",
                "ratelimit.policies.patient.max-wait=2s");
        limiters = app.bean(RateLimiters.class);
    }

    @AfterAll
    static void stop() {
        app.close();
        provider.stop(0);
    }

    @BeforeEach
    void startOver() {
        limiters.resetAll();
        current = this;
        calls.set(0);
        status = 200;
        retryAfter = null;
    }

    static String url() {
        return "http://" + HOST + ":" + provider.getAddress().getPort();
    }

    @Test
    void aCallOverTheLimitIsRefusedAsOutgoingAndNeverSent() {
        assertThat(List.of(call("provider"), call("provider"))).containsOnly("ok");

        assertThatExceptionOfType(RateLimitExceededException.class)
                .isThrownBy(() -> call("provider"))
                .matches(RateLimitExceededException::outgoing);
        assertThat(calls).hasValue(2);
    }

    @Test
    void anErrorFreesItsSlot() {
        status = 500;

        assertThatExceptionOfType(errorStatus()).isThrownBy(() -> call("single"));
        assertThatExceptionOfType(errorStatus()).isThrownBy(() -> call("single"));
    }

    @Test
    void itsRefusalIsA503ThatTellsNothingOfTheProvidersQuota() {
        limiters.policy("provider").charge(HOST, 2);

        HttpResponse<String> response = app.get("/front");

        assertThat(response.statusCode()).isEqualTo(503);
        assertThat(response.headers().firstValue("Retry-After")).hasValue("30");
        assertThat(response.headers().firstValue("X-RateLimit-Remaining")).hasValue("49");
        assertThat(response.headers().map() + response.body()).doesNotContain("provider");
        assertThat(JsonPath.<Integer>read(response.body(), "status")).isEqualTo(503);
    }

    @ParameterizedTest
    @CsvSource({
        "429, 120, 120",
        "503, 120, 120",
        "429, 99999999999999999999999, 3600",
        "429, 'Tue, 31 Dec 2199 23:59:59 GMT', 3600",
        "429, 'Sun, 06 Nov 1994 08:49:37 GMT', 0",
        "429, soon, 0",
        "429, -5, 0",
        "429, , 0",
        "500, 120, 0"
    })
    void theProvidersRefusalBlocksItsHostAndIsNotRepeated(int answer, String header, long seconds) {
        status = answer;
        retryAfter = header;

        assertThatExceptionOfType(errorStatus()).isThrownBy(() -> call("provider"));

        assertThat(calls).hasValue(1);
        assertThat(limiters.policy("provider").decide(HOST, 1).retryAfter()).hasSeconds(seconds);
    }

    @Test
    void aCallWaitsForItsTurnAndForABlockToEnd() throws Exception {
        call("patient");
        call("patient");
        limiters.policy("patient").block(HOST, Duration.ofSeconds(1));

        var blocked = CompletableFuture.supplyAsync(() -> call("patient"));

        assertThatExceptionOfType(TimeoutException.class).isThrownBy(() -> blocked.get(150, TimeUnit.MILLISECONDS));
        app.bean(ManualTimeSource.class).advance(Duration.ofSeconds(1));
        assertThat(blocked.get()).isEqualTo("ok");
    }
}
