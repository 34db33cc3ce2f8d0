package dev.ratelimit.spring.test;

import static org.assertj.core.api.Assertions.assertThat;
import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.get;
import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.post;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.header;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.jsonPath;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.status;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import java.time.Duration;
import java.time.Instant;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.webmvc.test.autoconfigure.AutoConfigureMockMvc;
import org.springframework.boot.webmvc.test.autoconfigure.WebMvcTest;
import org.springframework.context.annotation.Import;
import org.springframework.http.MediaType;
import org.springframework.test.context.TestPropertySource;
import org.springframework.test.web.servlet.MockMvc;

/** Each repeated test leaves behind what would fail its own repetition. */
class AutoConfigureRateLimitsTest {

    @TestPropertySource(
            properties = {
                "ratelimit.store=redis",
                "ratelimit.policies.browse.paths=/browse",
                "ratelimit.policies.browse.limit=1/day fixed-window",
                "ratelimit.policies.browse.ban-for=1h",
                "ratelimit.policies.browse.store=redis",
                "ratelimit.policies.jobs.limit=1/min"
            })
    @AutoConfigureRateLimits
    abstract static class AnyKindOfTest {

        @Autowired
        MockMvc mvc;

        @Autowired
        ManualTimeSource time;

        @Autowired
        RateLimiters limiters;

        @BeforeEach
        void spendInSetUp() {
            assertThat(limiters.policy("jobs").tryAcquire("nightly")).isTrue();
        }

        @RepeatedTest(2)
        void startsWithFullBudgetsAndTheClockSetBack() throws Exception {
            mvc.perform(get("/browse")).andExpect(status().isOk());
            mvc.perform(get("/browse"))
                    .andExpect(status().isTooManyRequests())
                    .andExpect(header().string("Retry-After", "86400"));
            time.advance(Duration.ofHours(30));
            mvc.perform(get("/browse")).andExpect(status().isOk());
            mvc.perform(get("/browse")).andExpect(status().isTooManyRequests());
        }

        @Test
        void keepsWhatItsOwnSetUpSpent() {
            assertThat(limiters.policy("jobs").tryAcquire("nightly")).isFalse();
        }
    }

    @Nested
    @WebMvcTest
    @Import(TestApp.StoppedClock.class)
    class InASlice extends AnyKindOfTest {

        @Test
        void usesTheTestsOwnClock(@Autowired TimeSource only) {
            assertThat(Instant.ofEpochSecond(0, only.epochNanos())).isEqualTo("2027-01-01T00:00:00Z");
        }

        @Nested
        class Inner {

            @RepeatedTest(2)
            void startsAfreshToo() throws Exception {
                mvc.perform(get("/browse")).andExpect(status().isOk());
            }
        }
    }

    @Nested
    @SpringBootTest(
            properties = {
                "management.endpoints.web.exposure.include=ratelimits",
                "management.endpoint.ratelimits.access=unrestricted"
            })
    @AutoConfigureMockMvc
    class InAWholeApplication extends AnyKindOfTest {

        @RepeatedTest(2)
        void startsWithoutCountsOrLiveChanges() throws Exception {
            mvc.perform(get("/actuator/ratelimits/browse"))
                    .andExpect(jsonPath("limits[0]").value("1/day fixed-window"))
                    .andExpect(jsonPath("mode").value("enforce"))
                    .andExpect(jsonPath("shadowed").value(0))
                    .andExpect(jsonPath("topRejected").isEmpty());
            mvc.perform(post("/actuator/ratelimits/browse")
                            .contentType(MediaType.APPLICATION_JSON)
                            .content("{\"limit\":\"0/s\",\"mode\":\"shadow\"}"))
                    .andExpect(status().isOk());
            mvc.perform(get("/browse")).andExpect(status().isOk());
        }
    }

    @Nested
    @WebMvcTest(properties = "ratelimit.enabled=false")
    @AutoConfigureRateLimits
    class WithLimitsTurnedOff {

        @Test
        void limitsNothing(@Autowired MockMvc mvc) throws Exception {
            for (int i = 0; i < 3; i++) {
                mvc.perform(get("/search")).andExpect(status().isOk());
            }
        }
    }
}
