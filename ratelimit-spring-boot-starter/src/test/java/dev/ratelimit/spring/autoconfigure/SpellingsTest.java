package dev.ratelimit.spring.autoconfigure;

import static dev.ratelimit.spring.support.Contexts.policyNames;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.policy.Policies;
import dev.ratelimit.spring.policy.Policy;
import dev.ratelimit.spring.policy.PolicySpec;
import dev.ratelimit.spring.policy.Syntax;
import dev.ratelimit.spring.support.Contexts;
import java.time.Duration;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.env.PropertiesPropertySourceLoader;
import org.springframework.context.ApplicationContext;

/** One policy, written in the ways that people write it. */
class SpellingsTest {

    private static final String BLOCKS = """
            ratelimit:
              policies:
                my-api:
                  limit:
                    - 2/s
                    - 100/day fixed-window
                  algorithm: sliding-window
                  paths:
                    - /a/{id:\\d{1,3}}
                    - POST /b
                  key:
                    - ip
                    - header:X-Key
                  max-keys: 10000
                  max-wait: 2s
                  mode: shadow
                  tiers:
                    gold:
                      limit: 3/s
                      keys:
                        - k1
                        - 42
            """;

    private static final String PROPERTIES = """
            ratelimit.policies.my-api.limit=2/s, 100/day fixed-window
            ratelimit.policies.my-api.algorithm=sliding-window
            ratelimit.policies.my-api.paths=/a/{id:\\\\d{1,3}}, POST /b
            ratelimit.policies.my-api.key[0]=ip
            ratelimit.policies.my-api.key[1]=header:X-Key
            ratelimit.policies.my-api.max-keys=10_000
            ratelimit.policies.my-api.max-wait=2s
            ratelimit.policies.my-api.mode=shadow
            ratelimit.policies.my-api.tiers.gold.limit=3/s
            ratelimit.policies.my-api.tiers.gold.keys=k1,42
            """;

    private static final String VARIABLES = """
            RATELIMIT_POLICIES_MYAPI_LIMIT=2/s,100/day fixed-window
            RATELIMIT_POLICIES_MYAPI_ALGORITHM=SLIDING_WINDOW
            RATELIMIT_POLICIES_MYAPI_PATHS_0=/a/{id:\\d{1,3}}
            RATELIMIT_POLICIES_MYAPI_PATHS_1=POST /b
            RATELIMIT_POLICIES_MYAPI_KEY=ip,header:X-Key
            RATELIMIT_POLICIES_MYAPI_MAXKEYS=10000
            RATELIMIT_POLICIES_MYAPI_MAX_WAIT=2s
            RATELIMIT_POLICIES_MYAPI_MODE=shadow
            RATELIMIT_POLICIES_MYAPI_TIERS_GOLD_LIMIT=3/s
            RATELIMIT_POLICIES_MYAPI_TIERS_GOLD_KEYS=k1,42
            RATELIMIT_PORT=tcp://192.0.2.1:80
            RATELIMIT_SERVICE_HOST=192.0.2.1
            """;

    @TestFactory
    Stream<DynamicTest> allMeanTheSame() {
        String inline = """
                rate-limit.policies:
                  My_Api: {Limit: [2 per Second, "100 / DAY Fixed_Window"], algorithm: Sliding Window,
                    paths: '/a/{id:\\d{1,3}} , POST /b,', key: "IP, Header: X-Key", maxKeys: 10_000,
                    max_wait: 2 seconds, mode: SHADOW, tiers: {Gold: {limit: 3r/s, keys: ["k1\\u00a0", 42]}}}
                """;
        var properties = new PropertiesPropertySourceLoader();
        return Map.of(
                        "YAML", Contexts.yaml(BLOCKS),
                        "YAML from Windows", Contexts.yaml("\ufeff" + BLOCKS.replace("\n", "\r\n")),
                        "inline YAML", Contexts.yaml(inline),
                        "properties", Contexts.file(properties, PROPERTIES),
                        "properties from Windows",
                                Contexts.file(properties, "\ufeff" + PROPERTIES.replace("\n", "\r\n")),
                        "padded properties",
                                Contexts.file(
                                        properties,
                                        PROPERTIES.replace("=", " = ").replace("\n", " \t\n")),
                        "variables", Contexts.variables(VARIABLES))
                .entrySet()
                .stream()
                .map(form -> dynamicTest(
                        form.getKey(),
                        () -> Contexts.web().withInitializer(form.getValue()).run(context -> {
                            assertIsThePolicy(context, "2/s sliding-window, 100/day fixed-window");
                        })));
    }

    @Test
    void aVariableReplacesOneSettingOfAPolicyWithADashInItsName() {
        Contexts.web()
                .withInitializer(Contexts.yaml(BLOCKS))
                .withInitializer(Contexts.variables(
                        "RATELIMIT_POLICIES_MYAPI_LIMIT=7/s\nRATELIMIT_POLICIES_MYAPI_TIERS_GOLD_LIMIT=3/s"))
                .run(context -> {
                    assertIsThePolicy(context, "7/s sliding-window");
                    assertThat(policyNames(context)).containsExactly("my-api");
                });
    }

    private static void assertIsThePolicy(ApplicationContext context, String limits) {
        assertThat(policyNames(context)).hasSize(1);
        Policy policy = context.getBean(Policies.class).get("my-api");
        PolicySpec spec = policy.spec();
        assertThat(policy.tierOf("anybody").limits()).hasToString(limits);
        assertThat(policy.tierOf("k1").limits()).hasToString("3/s sliding-window");
        assertThat(policy.tierOf("42").limits()).hasToString("3/s sliding-window");
        assertThat(spec.paths()).containsExactly("/a/{id:\\d{1,3}}", "POST /b");
        assertThat(spec.key()).hasToString("ip, header:X-Key");
        assertThat(spec.terms().maxKeys()).isEqualTo(10_000);
        assertThat(spec.maxWaitNanos()).isEqualTo(2_000_000_000L);
        assertThat(spec.mode()).hasToString("SHADOW");
    }

    @Test
    void anUnquotedOffMeansOff() {
        Contexts.plain()
                .withInitializer(Contexts.yaml("ratelimit.policies.api: {limit: 0/s, mode: off, lease: off}"))
                .run(context -> assertThat(context.getBean(RateLimiters.class)
                                .policy("api")
                                .tryAcquire("a"))
                        .isTrue());
    }

    @Test
    void monthsFollowTheZoneInAnyLetterCase() {
        Contexts.plain()
                .withPropertyValues("ratelimit.zone=europe/berlin", "ratelimit.policies.api.limit=1/month")
                .run(context -> assertThat(context.getBean(RateLimiters.class)
                                .policy("api")
                                .decide("a", 1)
                                .resetAfter())
                        .isEqualTo(Duration.ofDays(31).minusHours(1)));
    }

    @ParameterizedTest
    @CsvSource({
        "0, PT0S",
        "0ms, PT0S",
        "500ms, PT0.5S",
        "2 S, PT2S",
        "15m, PT15M",
        "15 minutes, PT15M",
        "PT1H30M, PT1H30M",
        "1d, PT24H",
        "P2D, PT48H"
    })
    void durationsTakeTheUnitsOfLimits(String text, Duration expected) {
        assertThat(Duration.ofNanos(Syntax.nanos(text))).isEqualTo(expected);
    }
}
