package dev.ratelimit.spring.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Server;
import dev.ratelimit.spring.web.RejectionHandler;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.commons.logging.LogFactory;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.annotation.Bean;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import org.springframework.web.server.ResponseStatusException;

@ExtendWith(OutputCaptureExtension.class)
class CustomRefusalsTest {

    private static TestApp app;

    @RestController
    static class Plain {
        @GetMapping("/plain")
        @RateLimited(name = "aspect", value = "0/s")
        String plain() {
            return "ok";
        }

        @GetMapping("/translated")
        void translated() {
            var refusal = new RateLimitExceededException("upstream", Decision.UNLIMITED.refusedFor(1));
            throw new ResponseStatusException(HttpStatus.BAD_GATEWAY, "The upstream service is busy", refusal);
        }

        @ExceptionHandler
        ResponseEntity<Void> withStatus(ResponseStatusException failure) {
            return ResponseEntity.status(failure.getStatusCode()).build();
        }
    }

    @RestController
    static class WithOwnHandlers {
        @GetMapping("/own")
        @RateLimited("0/s")
        String own() {
            return "ok";
        }

        @ExceptionHandler(exception = RateLimitExceededException.class, produces = "text/html")
        String page() {
            return "<p>Slow down</p>";
        }

        @ExceptionHandler(exception = RateLimitExceededException.class, produces = "text/plain")
        String text() {
            return "Slow down";
        }
    }

    @RestController
    static class Advised {
        @GetMapping("/advised")
        @RateLimited(name = "advised", value = "0/s")
        String advised() {
            return "ok";
        }

        @ExceptionHandler
        ResponseEntity<String> anything(RuntimeException failure) {
            return ResponseEntity.internalServerError().body("broken");
        }
    }

    @RestControllerAdvice
    @Order(1)
    static class CatchAll {
        @ExceptionHandler
        ResponseEntity<String> anything(Exception failure) {
            LogFactory.getLog(CatchAll.class).error("Unexpected", failure);
            return ResponseEntity.internalServerError().body("broken");
        }
    }

    @RestControllerAdvice(assignableTypes = Advised.class)
    @Order(2)
    static class Naming {
        @ExceptionHandler
        Map<String, String> refused(RateLimitExceededException refusal) {
            return Map.of("error", "rate_limited", "policy", refusal.policy());
        }
    }

    static class JsonBody {
        @Bean
        RejectionHandler rejectionHandler() {
            return (request, response, refusal) -> {
                response.setContentType("application/json");
                response.getWriter().write("{\"error\":\"rate_limited\",\"policy\":\"" + refusal.policy() + "\"}");
                if (request.getHeader("X-Fail") != null) {
                    response.setStatus(200);
                    throw new IOException("The body cannot be serialised");
                }
            };
        }
    }

    @BeforeAll
    static void start() {
        app = start(Plain.class, WithOwnHandlers.class, Advised.class, CatchAll.class, Naming.class);
    }

    private static TestApp start(Class<?>... classes) {
        return TestApp.startBare(
                Server.TOMCAT,
                List.of(classes),
                "ratelimit.policies.filter.paths=/filtered",
                "ratelimit.policies.filter.limit=0/s");
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @ParameterizedTest
    @CsvSource({"/plain, */*", "/plain, text/csv", "/plain, nonsense", "/filtered, text/csv", "/own, text/csv"})
    void aCatchAllNeverSeesARefusal(String path, String accept, CapturedOutput log) {
        var refused = app.get(path, "Accept", accept);

        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.body()).contains("quota-exceeded");
        assertThat(log).doesNotContain("ERROR");
    }

    @Test
    void aHandlerThatNamesTheExceptionWinsOverEarlierCatchAlls() {
        var refused = app.get("/advised");

        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.headers().allValues("X-RateLimit-Limit")).containsExactly("0");
        assertThat(refused.body()).contains("\"policy\":\"advised\"");
    }

    @Test
    void theDefaultBodyStandsInForANamedHandlerThatCannotAnswer() {
        var refused = app.get("/advised", "Accept", "text/csv");

        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.body()).contains("quota-exceeded");
    }

    @ParameterizedTest
    @CsvSource({"text/html, <p>Slow down</p>", "text/plain, Slow down"})
    void namedHandlersAreChosenByWhatTheClientAccepts(String type, String body) {
        var refused = app.get("/own", "Accept", type);

        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.body()).isEqualTo(body);
    }

    @Test
    void aRefusalThatTheApplicationTurnedIntoAnotherStatusKeepsIt() {
        assertThat(app.get("/translated").statusCode()).isEqualTo(502);
    }

    @Test
    void aRejectionHandlerWritesTheBodyForFilterAndAspectAndIsReplacedIfItFails() {
        try (TestApp custom = start(Plain.class, JsonBody.class)) {
            Map.of("/filtered", "filter", "/plain", "aspect").forEach((path, policy) -> {
                var refused = custom.get(path);
                var failed = custom.get(path, "X-Fail", "yes");

                assertThat(refused.statusCode()).isEqualTo(429);
                assertThat(refused.headers().allValues("RateLimit")).containsExactly("\"" + policy + "\";a=0");
                assertThat(refused.body()).isEqualTo("{\"error\":\"rate_limited\",\"policy\":\"" + policy + "\"}");
                assertThat(failed.statusCode()).isEqualTo(429);
                assertThat(failed.body()).startsWith("{\"type\"").endsWith("\"]}");
            });
        }
    }
}
