package dev.ratelimit.spring.test.webflux;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.test.AutoConfigureRateLimits;
import dev.ratelimit.spring.test.webflux.SearchApplication.SearchController;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.webflux.test.autoconfigure.WebFluxTest;
import org.springframework.test.web.reactive.server.WebTestClient;

@WebFluxTest(SearchController.class)
@AutoConfigureRateLimits
class SearchControllerTest {

    @Autowired
    WebTestClient client;

    @Autowired
    ManualTimeSource time;

    @Test
    void eachTestStartsWithTheWholeBudget() {
        theThirdSearchInAMinuteHasToWait();
    }

    @Test
    void theThirdSearchInAMinuteHasToWait() {
        var search = client.get().uri("/search");
        search.exchange().expectStatus().isOk();
        search.exchange().expectStatus().isOk();
        search.exchange().expectHeader().valueEquals("Retry-After", "30");

        time.advance(Duration.ofSeconds(30));

        search.exchange().expectStatus().isOk();
    }
}
