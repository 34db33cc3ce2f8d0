package dev.ratelimit.spring.reactive;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.context.annotation.Bean;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.ModelAttribute;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseBody;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.reactive.result.view.RedirectView;
import org.springframework.web.reactive.result.view.Rendering;
import org.springframework.web.reactive.result.view.ViewResolver;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** A handler that returns no publisher answers the same, whether or not its decision takes time. */
class PostponedHandlersTest {

    private static TestApp app;

    record Order(String customer) {}

    @Controller
    static class Orders {
        private static Order order(String name) {
            if (name.equals("nobody")) {
                throw new UnsupportedOperationException("own handler");
            }
            return new Order(name);
        }

        @GetMapping("/status")
        @ResponseBody
        @ResponseStatus(HttpStatus.CREATED)
        @RateLimited(
                policy = "orders",
                key = {"#name", "bean:pause"})
        Order status(@RequestParam String name) {
            return order(name);
        }

        @GetMapping("/entity")
        @RateLimited(
                policy = "orders",
                key = {"#name", "bean:pause"})
        ResponseEntity<Order> entity(@RequestParam String name, ServerWebExchange exchange) {
            return ResponseEntity.accepted().body(order(name));
        }

        @GetMapping("/future")
        @ResponseBody
        @RateLimited(
                policy = "orders",
                key = {"#name", "bean:pause"})
        CompletableFuture<Order> future(@RequestParam String name, ServerHttpResponse response) {
            return CompletableFuture.supplyAsync(() -> order(name));
        }

        @GetMapping("/future-void")
        @ResponseStatus(HttpStatus.ACCEPTED)
        @RateLimited(
                policy = "orders",
                key = {"#name", "bean:pause"})
        CompletableFuture<Void> futureOfNothing(@RequestParam String name) {
            return CompletableFuture.completedFuture(null);
        }

        @GetMapping("/void")
        @ResponseStatus(HttpStatus.NO_CONTENT)
        @RateLimited(
                policy = "orders",
                key = {"#name", "bean:pause"})
        void nothing(@RequestParam String name) {
            order(name);
        }

        @GetMapping("/null")
        @ResponseStatus(HttpStatus.ACCEPTED)
        @RateLimited(
                policy = "orders",
                key = {"#name", "bean:pause"})
        String noView(@RequestParam String name) {
            return null;
        }

        @GetMapping("/view")
        @ResponseStatus(HttpStatus.ACCEPTED)
        @RateLimited(
                policy = "orders",
                key = {"#name", "bean:pause"})
        String view(@RequestParam String name) {
            return "/{shop}";
        }

        @GetMapping("/rendering")
        @RateLimited(
                policy = "orders",
                key = {"#name", "bean:pause"})
        Rendering rendering(@RequestParam String name, Model model, ServerWebExchange exchange) {
            model.addAttribute("who", name);
            return Rendering.redirectTo("/{shop}/{who}").build();
        }

        @ModelAttribute("shop")
        String shop() {
            return "corner";
        }

        @ExceptionHandler
        @ResponseBody
        String failed(UnsupportedOperationException failure) {
            return failure.getMessage();
        }

        @Bean
        ViewResolver redirects() {
            return (name, locale) -> Mono.just(new RedirectView(name));
        }

        @Bean
        ReactiveKeyResolver pause() {
            return exchange -> exchange.getRequest().getHeaders().getFirst("Pause") == null
                    ? Mono.just("a")
                    : Mono.delay(Duration.ofMillis(20)).thenReturn("a");
        }
    }

    @BeforeAll
    static void start() {
        app = TestApp.startBare(Stack.WEBFLUX, List.of(Orders.class), "ratelimit.policies.orders.limit=1000/h");
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        /status?name=ann      | 201 {"customer":"ann"}
        /entity?name=ann      | 202 {"customer":"ann"}
        /future?name=ann      | 200 {"customer":"ann"}
        /future-void?name=ann | 202
        /void?name=ann        | 204
        /null?name=ann        | 202
        /view?name=ann        | 303 /corner
        /rendering?name=ann   | 303 /corner/ann
        /status?name=nobody   | 200 own handler
        /entity?name=nobody   | 200 own handler
        /future?name=nobody   | 200 own handler
        /void?name=nobody     | 200 own handler
        """)
    void theAnswerIsTheHandlersOwn(String target, String expected) {
        assertThat(summary(app.get(target))).as("at once").isEqualTo(expected);
        assertThat(summary(app.get(target, "Pause", "yes"))).as("postponed").isEqualTo(expected);
    }

    private static String summary(HttpResponse<String> response) {
        return (response.statusCode() + " "
                        + response.headers().firstValue("Location").orElse(response.body()))
                .strip();
    }
}
