package dev.ratelimit.spring.test.webflux;

import dev.ratelimit.spring.RateLimited;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Import;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

@SpringBootConfiguration
@EnableAutoConfiguration
@Import(SearchApplication.SearchController.class)
class SearchApplication {

    @RestController
    static class SearchController {
        @GetMapping("/search")
        @RateLimited("2/min")
        Mono<String> search() {
            return Mono.just("found");
        }
    }
}
