package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.autoconfigure.RateLimitAutoConfiguration;
import java.time.Duration;
import java.time.Instant;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.scheduling.annotation.ScheduledAnnotationBeanPostProcessor;
import org.springframework.scheduling.config.ScheduledTaskHolder;

@ExtendWith(OutputCaptureExtension.class)
class PriceSyncTest {

    private final ManualTimeSource time = new ManualTimeSource(Instant.EPOCH);

    @Test
    void theScheduledTaskSkipsEveryThirdRun(CapturedOutput output) {
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(RateLimitAutoConfiguration.class))
                .withBean(TimeSource.class, () -> time)
                .withBean(ScheduledAnnotationBeanPostProcessor.class)
                .withBean(PriceSync.class)
                .run(context -> {
                    var scheduled = context.getBean(ScheduledTaskHolder.class)
                            .getScheduledTasks()
                            .iterator()
                            .next();
                    scheduled.cancel();
                    for (int run = 0; run < 6; run++) {
                        scheduled.getTask().getRunnable().run();
                        time.advance(Duration.ofSeconds(20));
                    }
                });

        assertThat(output.getOut().lines().filter(line -> line.matches(".*(Asked the|Skipped a) .*")))
                .map(line -> line.contains("Skipped"))
                .containsExactly(false, false, true, false, false, true);
    }
}
