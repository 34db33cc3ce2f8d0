package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.LimitResolver;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.Reservation;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.context.annotation.Bean;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** The examples of the manual's page on WebFlux. */
@RestController
class Examples {

    private final Map<String, String> plans = new ConcurrentHashMap<>(Map.of("acme", "3/h"));

    private static Mono<String> answer(String question) {
        return Mono.just(question + ": many");
    }

    private static Mono<String> tenantOf(String apiKey) {
        return Mono.delay(Duration.ofMillis(1)).map(later -> apiKey.split("-", 2)[0]);
    }

    @GetMapping("/search")
    @RateLimited("2/min")
    Flux<String> search(@RequestParam String q) {
        return Flux.just("found ", q);
    }

    @PostMapping("/chat")
    Mono<String> chat(@RequestBody String question, ServerWebExchange exchange) {
        Reservation tokens = ReactiveReservations.of(exchange, "tokens");
        return answer(question).doOnNext(text -> tokens.settle(text.length()));
    }

    @Bean
    ReactiveKeyResolver tenant() {
        return exchange -> Mono.justOrEmpty(exchange.getRequest().getHeaders().getFirst("X-Api-Key"))
                .flatMap(apiKey -> tenantOf(apiKey));
    }

    @Bean
    LimitResolver limits() {
        return (policy, key) -> policy.equals("tenants") ? plans.get(key) : null;
    }
}
