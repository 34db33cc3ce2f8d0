package dev.ratelimit.spring.test;

import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.get;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.header;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.status;

import dev.ratelimit.ManualTimeSource;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.webmvc.test.autoconfigure.WebMvcTest;
import org.springframework.test.web.servlet.MockMvc;

@WebMvcTest(SearchController.class)
@AutoConfigureRateLimits
class SearchControllerTest {

    @Autowired
    MockMvc mvc;

    @Autowired
    ManualTimeSource time;

    @Test
    void theThirdSearchInAMinuteHasToWait() throws Exception {
        mvc.perform(get("/search")).andExpect(status().isOk());
        mvc.perform(get("/search")).andExpect(status().isOk());
        mvc.perform(get("/search"))
                .andExpect(status().isTooManyRequests())
                .andExpect(header().string("Retry-After", "30"));

        time.advance(Duration.ofSeconds(30));

        mvc.perform(get("/search")).andExpect(status().isOk());
    }
}
