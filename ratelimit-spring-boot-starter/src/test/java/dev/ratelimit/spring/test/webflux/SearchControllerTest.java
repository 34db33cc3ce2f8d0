package dev.ratelimit.spring.test.webflux;

import dev.ratelimit.spring.test.AutoConfigureRateLimits;
import org.springframework.beans.factory.annotation.Autowired;
import java.time.Duration;
import dev.ratelimit.ManualTimeSource;


import dev.ratelimit.spring.test.webflux.SearchApplication.SearchController;
import org.junit.jupiter.api.RepeatedTest;
import org.springframework.boot.webflux.test.autoconfigure.WebFluxTest;
import org.springframework.test.web.reactive.server.WebTestClient;

@WebFluxTest(SearchController.class)
@AutoConfigureRateLimits
class SearchControllerTest {

    @Autowired
    WebTestClient client;

    @Autowired
    ManualTimeSource time;

    /** The second run shows that each test starts afresh. */
    @RepeatedTest(2)
    void theThirdSearchInAMinuteHasToWait() {
        var search = client.get().uri("/search");
        search.exchange().expectStatus().isOk();
        search.exchange().expectStatus().isOk();
        search.exchange().expectHeader().valueEquals("Retry-After", "30");

        time.advance(Duration.ofSeconds(30));

        search.exchange().expectStatus().isOk();
    }
}
