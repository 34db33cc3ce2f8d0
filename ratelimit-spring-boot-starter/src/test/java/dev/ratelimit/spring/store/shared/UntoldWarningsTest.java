package dev.ratelimit.spring.store.shared;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Limit;
import dev.ratelimit.Limits;
import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.Usage;
import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.memory.HeapBound;
import java.time.Duration;
import java.time.Instant;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UntoldWarningsTest {

    @ParameterizedTest
    @CsvSource({"7, true", "9, false"})
    void aLateWarningIsToldOnlyUntilTheQuotaHasRecovered(int hoursLater, boolean told) {
        ManualTimeSource time = new ManualTimeSource(Instant.parse("2030-01-01T00:00:00Z"));
        Limits limits = Limits.of(Limit.parse("10/10h"));
        Result answer = Result.of(
                Acquire.look(null, "key", limits, 8000), new Usage().take(limits, 8, 0, time.epochNanos(), time));
        try (HeapBound bound = new HeapBound(1 << 20)) {
            UntoldWarnings warnings = new UntoldWarnings(bound, time);
            warnings.keep(answer.with(answer.notes().crossing()));

            time.advance(Duration.ofHours(hoursLater));

            assertThat(warnings.addTo(answer).notes().crossed()).isEqualTo(told);
        }
    }
}
