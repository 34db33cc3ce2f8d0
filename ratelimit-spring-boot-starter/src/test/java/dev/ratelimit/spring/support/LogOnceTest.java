package dev.ratelimit.spring.support;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.RateLimitExceededException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

@ExtendWith(OutputCaptureExtension.class)
class LogOnceTest {

    @Test
    void aFaultIsLoggedOnceWithItsOriginButNotItsMessage(CapturedOutput output) {
        LogOnce warning = new LogOnce();

        warning.log("It threw", new IllegalStateException("sk-secret"));
        warning.log("It threw", new IllegalStateException("sk-secret"));

        assertThat(output)
                .containsOnlyOnce("It threw (java.lang.IllegalStateException at "
                        + getClass().getName())
                .doesNotContain("sk-secret");
    }

    @Test
    void aCauseNeedsNoStackTrace(CapturedOutput output) {
        new LogOnce().log("It threw", new RateLimitExceededException("api", Decision.UNLIMITED));

        assertThat(output).contains("RateLimitExceededException).");
    }
}
