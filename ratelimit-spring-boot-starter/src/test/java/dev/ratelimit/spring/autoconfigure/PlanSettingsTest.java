package dev.ratelimit.spring.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.LimitResolver;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.PolicySpec;
import dev.ratelimit.spring.support.Contexts;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.annotation.Bean;

class PlanSettingsTest {
    private static ApplicationContextRunner with(String settings) {
        return Contexts.plain()
                .withInitializer(Contexts.yaml("ratelimit.policies.api:\n  " + settings.replace("; ", "\n  ")));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            limit: 3 concurrent, 9/h; warn-at: 80%; ban-for: 1m, 10m, 1h
            limit: [9/h, 3 CONCURRENT]; warn-at: ' 80 % '; ban-for: [1 min, PT10M, 1 hour]
            limit: 9/h,3concurrent requests,5 concurrent; warnAt: 80.0 percent; banFor: '1m,10m ,1h,'
            """)
    void allSpellingsMeanTheSame(String settings) {
        with(settings).run(context -> {
            PolicySpec spec = context.getBean(Policies.class).get("api").spec();
            assertThat(spec.defaultTier().limits()).hasToString("9/hour, 3 concurrent");
            assertThat(spec.options().warnAt()).isEqualTo(8000);
            assertThat(spec.options().bans())
                    .map(nanos -> Duration.ofNanos(nanos).toMinutes())
                    .containsExactly(1L, 10L, 60L);
        });
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            limit: 9/h; warn-at: 80                 | such as 80%
            limit: 9/h; warn-at: 0.8                | such as 80%
            limit: 9/h; warn-at: 120%               | up to 100%
            limit: 3 concurrent; warn-at: 80%       | never used up
            limit: 9/h leaky-bucket; warn-at: 80%   | never used up
            limit: 9/h; ban-for: 1m, 0, 1h          | lengths above 0
            limit: 9/h; ban-for: 1, 10, 60m         | with a unit
            limit: 9/h 3 concurrent                 | 60/min, 3 concurrent
            limit: 3 concurrent/s                   | 60/min, 3 concurrent
            limit: 10_001 concurrent                | up to 10000
            """)
    void whatCannotWorkStopsStartup(String settings, String cause) {
        with(settings).run(context -> assertThat(context).getFailure().hasStackTraceContaining(cause));
    }

    @Test
    void aLimitResolverMayNeedLimitersAndLetsATierHaveNoMembers() {
        with("limit: 9/h; tiers.pro.limit: 99/h")
                .withUserConfiguration(Plans.class)
                .run(context -> assertThat(context.getBean(RateLimiters.class)
                                .policy("api")
                                .usage("ann")
                                .tier())
                        .isEqualTo("pro"));
    }

    @Test
    void twoLimitResolversStopStartup() {
        with("limit: 9/h")
                .withUserConfiguration(Plans.class)
                .withBean("other", LimitResolver.class, () -> (policy, key) -> null)
                .run(context -> assertThat(context).getFailure().hasStackTraceContaining("LimitResolver"));
    }

    static class Plans {
        @Bean
        LimitResolver plans(RateLimiters limiters) {
            return (policy, key) -> "pro";
        }
    }
}
