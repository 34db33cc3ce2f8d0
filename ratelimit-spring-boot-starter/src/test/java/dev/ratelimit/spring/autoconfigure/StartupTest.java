package dev.ratelimit.spring.autoconfigure;

import static dev.ratelimit.spring.support.Contexts.admitted;
import static dev.ratelimit.spring.support.Contexts.startupError;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.Contexts;
import dev.ratelimit.spring.support.InvalidSettingException;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.stereotype.Service;

@ExtendWith(OutputCaptureExtension.class)
class StartupTest {

    @ImportAutoConfiguration(RateLimitAutoConfiguration.class)
    static class App {}

    static class Job {
        @RateLimited("2/day")
        public void run() {}
    }

    static class BadJob {
        @RateLimited("2")
        public void run() {}
    }

    @Service
    static class Webhooks {
        private final KeyedRateLimiter limiter;

        Webhooks(RateLimiters limiters) {
            this.limiter = limiters.policy("webhooks");
        }

        void deliver(String customer) {
            Decision decision = limiter.decide(customer, 1);
            if (!decision.allowed()) {
                throw new RateLimitExceededException("webhooks", decision);
            }
        }
    }

    private static SpringApplicationBuilder lazyApp(Class<?> bean) {
        return new SpringApplicationBuilder(App.class, bean)
                .web(WebApplicationType.NONE)
                .lazyInitialization(true)
                .registerShutdownHook(false);
    }

    @Test
    void aBadSettingIsReportedAsDescriptionAndActionWithoutAStackTrace(CapturedOutput output) {
        assertThatThrownBy(() -> lazyApp(Job.class)
                        .run("--ratelimit.policies.api.limit=9/s", "--ratelimit.policies.api.ban-for=15"))
                .hasRootCauseInstanceOf(InvalidSettingException.class);
        assertThat(output.getAll())
                .containsSubsequence(
                        "APPLICATION FAILED TO START",
                        "Description:",
                        "ratelimit.policies.api.ban-for = '15'",
                        "Action:",
                        "with a unit")
                .doesNotContain("\tat ");
    }

    @Test
    void anUnknownAlgorithmIsReportedWithThoseThereAre(CapturedOutput output) {
        assertThatThrownBy(() -> lazyApp(Job.class)
                .run("--ratelimit.policies.api.limit=9/s", "--ratelimit.policies.api.algorithm=gcra"));
        assertThat(output.getAll())
                .containsSubsequence(
                        "Description:", "ratelimit.policies.api.algorithm", "gcra", "Action:", "token-bucket");
    }

    @Test
    void lazyInitializationPostponesNoCheck(CapturedOutput output) {
        assertThatThrownBy(() -> lazyApp(BadJob.class).run()).hasRootCauseInstanceOf(InvalidSettingException.class);
        assertThat(output.getAll()).containsSubsequence("Description:", "BadJob.run()", "Action:", "no period");
    }

    @Test
    void aLazyApplicationWithoutAServerLimitsAndLogsEachActivePolicyOnce(CapturedOutput output) {
        try (var context = lazyApp(Job.class)
                .run(
                        "--ratelimit.policies.api.limit=9/s", "--ratelimit.policies.api.paths=/api/**",
                        "--ratelimit.policies.api.tiers.gold.limit=90/s",
                                "--ratelimit.policies.api.tiers.gold.keys=s3cret",
                        "--ratelimit.policies.idle.limit=1/s", "--ratelimit.policies.idle.mode=off")) {
            assertThat(output.getAll().lines().filter(line -> line.contains("Rate limit policy")))
                    .satisfiesExactly(
                            line -> assertThat(line).endsWith("'api': 9/s by user on /api/**; gold 90/s for 1 key"),
                            line -> assertThat(line).contains("'Job.run': 2/day by global"));
            assertThat(admitted(context.getBean(Job.class)::run)).isEqualTo(2);
        }
    }

    @Test
    void theStartupLineShowsEverySettingThatIsNotTheDefault(CapturedOutput output) {
        Contexts.plain(ManualTest.InPlaceOfSharedStores.class)
                .withClassLoader(ManualTest.InPlaceOfSharedStores.withoutTheirLibraries())
                .withInitializer(Contexts.yaml("""
                        ratelimit.zone: Europe/Berlin
                        ratelimit.policies.api:
                          limit: 10/s, 1k/day, 3 concurrent
                          algorithm: sliding-window
                          paths: GET,POST api/**
                          exclude: /api/status
                          key: header:X-Key
                          tiers: {gold: {limit: unlimited, keys: [s3cret, b], addresses: 192.0.2.7, roles: [A, B]}}
                          cost: 2
                          count-only: 2xx
                          ban-for: 1m, 1h30m, 2d
                          warn-at: 82.5%
                          max-wait: 1500ms
                          mode: shadow
                          headers: legacy
                          max-keys: 10k
                          store: redis
                          on-store-failure: deny
                          lease: 5
                        """))
                .run(context -> assertThat(output.getAll())
                        .contains("'api': 10/s sliding-window, 1000/day sliding-window, 3 concurrent by header:X-Key "
                                + "on GET /api/**, POST /api/**; exclude /api/status; "
                                + "gold unlimited for 2 keys and listed addresses and roles A, B; cost 2; "
                                + "count-only 2xx; ban-for 1m, 90m, 2d; warn-at 82.5%; max-wait 1500ms; mode shadow; "
                                + "headers legacy; max-keys 10000; store redis; on-store-failure deny; lease 5; "
                                + "zone Europe/Berlin")
                        .doesNotContain("s3cret"));
    }

    @Test
    void codeSpendsLooksAtAndResetsBudgetsByKey() {
        Contexts.plain(Webhooks.class)
                .withPropertyValues("ratelimit.policies.webhooks.limit=3/day", "ratelimit.policies.other.limit=3/day")
                .run(context -> {
                    RateLimiters limiters = context.getBean(RateLimiters.class);
                    KeyedRateLimiter limiter = limiters.policy("Web-Hooks");
                    assertThat(admitted(() -> context.getBean(Webhooks.class).deliver("a")))
                            .isEqualTo(3);
                    assertThat(limiters.policy("other").tryAcquire("a", 3)).isTrue();
                    assertThat(limiter.tryAcquire("b", 2)).isTrue();
                    assertThat(limiter.decide("b", 4).retryable()).isFalse();
                    limiter.reset("a");
                    assertThat(limiter.decide("a", 0).remaining()).isEqualTo(3);
                    assertThat(limiter.decide("b", 0).remaining()).isEqualTo(1);
                    limiters.resetAll();
                    assertThat(limiter.decide("b", 0).remaining()).isEqualTo(3);
                    assertThatIllegalArgumentException().isThrownBy(() -> limiter.tryAcquire("a", -1));
                    assertThatIllegalArgumentException()
                            .isThrownBy(() -> limiters.policy("absent"))
                            .withMessageContaining("[other, webhooks]");
                });
    }

    @Test
    void aKnownKeyIsDecidedWithoutAllocating() {
        Contexts.plain()
                .withPropertyValues("ratelimit.policies.api.limit=100000/s")
                .run(context -> {
                    KeyedRateLimiter limiter =
                            context.getBean(RateLimiters.class).policy("api");
                    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
                    long before = threads.getCurrentThreadAllocatedBytes();
                    int allowed = 0;
                    for (int i = 0; i < 200_000; i++) {
                        before = i == 1000 ? threads.getCurrentThreadAllocatedBytes() : before;
                        allowed += limiter.tryAcquire("known") ? 1 : 0;
                    }
                    long allocated = threads.getCurrentThreadAllocatedBytes() - before;
                    assertThat(allowed).isEqualTo(100_000);
                    // Room for the classes that the first refusal loads, and none for a 16-byte object on either path.
                    assertThat(allocated).isLessThan(1_000_000);
                });
    }

    @ParameterizedTest
    @CsvSource({"false, 50", "OFF, 50", "no, 50", "yes, 2"})
    void onlyARealFalseTurnsLimitsOff(String enabled, int calls) {
        Contexts.web(Job.class, Webhooks.class)
                .withPropertyValues("ratelimit.enabled=" + enabled, "ratelimit.policies.webhooks.limit=2/day")
                .run(context -> {
                    assertThat(admitted(context.getBean(Job.class)::run)).isEqualTo(calls);
                    assertThat(admitted(() -> context.getBean(Webhooks.class).deliver("a")))
                            .isEqualTo(calls);
                    assertThat(context.containsBean("rateLimitFilter")).isEqualTo(calls == 2);
                });
    }

    @Test
    void aMistypedFalseStopsStartup() {
        Contexts.plain()
                .withPropertyValues("ratelimit.enabled=flase")
                .run(context -> assertThat(startupError(context)).contains("flase"));
    }

    @Test
    void closingTheContextLeavesNoThread() {
        Set<Thread> before = Thread.getAllStackTraces().keySet();
        Set<Thread> started = new HashSet<>();
        Contexts.web(Job.class).run(context -> {
            context.getBean(Job.class).run();
            started.addAll(Thread.getAllStackTraces().keySet());
        });
        // Pools of other tests may grow meanwhile.
        started.removeIf(thread -> before.contains(thread) || thread.getName().matches("(HttpClient|ForkJoinPool).*"));
        assertThat(started).isNotEmpty();
        await().atMost(Duration.ofSeconds(30))
                .untilAsserted(() -> assertThat(started).noneMatch(Thread::isAlive));
    }
}
