package dev.ratelimit.spring.autoconfigure;

import static dev.ratelimit.spring.support.Contexts.policyNames;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.engine.Mode;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.PolicySpec;
import dev.ratelimit.spring.support.Contexts;
import dev.ratelimit.spring.support.Syntax;
import java.time.Duration;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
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

    @ParameterizedTest
    @CsvSource({
        "API_KEY, MAX_KEYS, GOLD_PLUS",
        "API_KEY, MAXKEYS, GOLDPLUS",
        "APIKEY, MAX_KEYS, GOLD_PLUS",
        "APIKEY, MAXKEYS, GOLDPLUS"
    })
    void aVariableMaySpellEachDashAsAnUnderscore(String policy, String maxKeys, String tier) {
        Contexts.plain()
                .withInitializer(Contexts.yaml("""
                        ratelimit.policies:
                          api: {limit: 1/s}
                          api-key: {limit: 2/s, max-keys: 5, tiers: {gold-plus: {limit: 3/s, keys: a}}}
                        """))
                .withInitializer(Contexts.variables("""
                        RATELIMIT_POLICIES_API_KEY=ip
                        RATELIMIT_POLICIES_%1$s_LIMIT=20/s
                        RATELIMIT_POLICIES_%1$s_%2$s=50
                        RATELIMIT_POLICIES_%1$s_TIERS_%3$s_KEYS_0=b
                        """.formatted(policy, maxKeys, tier)))
                .run(context -> {
                    assertThat(policyNames(context)).containsExactly("api", "api-key");
                    Policy changed = context.getBean(Policies.class).get("api-key");
                    assertThat(changed.tierOf("a").limits()).hasToString("20/s");
                    assertThat(changed.tierOf("b").name()).isEqualTo("gold-plus");
                    assertThat(changed.spec().options().maxKeys()).isEqualTo(50);
                    assertThat(context.getBean(Policies.class).get("api").spec().key())
                            .hasToString("ip");
                });
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "tiers: {blocked: {limit: 0/s, keys: []}}",
                "tiers: {blocked: {limit: 0/s, keys: }}",
                "tiers: {blocked: {limit: 0/s, addresses: '${BLOCKED_ADDRESSES:}'}}",
                "tiers: {}",
                "tiers: , exclude: , headers: , mode: , cost: ",
                "ban-for: none, key: global",
                "ban-for: off, lease: none"
            })
    void aSettingThatIsEmptyOrOffLeavesThePlainLimit(String settings) {
        Contexts.plain()
                .withInitializer(Contexts.yaml("ratelimit.policies.api: {limit: 1/s, " + settings + "}"))
                .run(context -> {
                    var api = context.getBean(RateLimiters.class).policy("api");
                    assertThat(api.tryAcquire("a")).isTrue();
                    assertThat(api.decide("a", 1).retryAfter()).isEqualTo(Duration.ofSeconds(1));
                });
    }

    @ParameterizedTest
    @ValueSource(strings = {"ratelimit:", "ratelimit: {policies: }", "ratelimit: {policies: {}, redis: }"})
    void aGroupWithNothingLeftInItStarts(String yaml) {
        Contexts.plain()
                .withInitializer(Contexts.yaml(yaml))
                .run(context -> assertThat(policyNames(context)).isEmpty());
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
        assertThat(spec.options().maxKeys()).isEqualTo(10_000);
        assertThat(spec.maxWaitNanos()).isEqualTo(2_000_000_000L);
        assertThat(spec.mode()).isEqualTo(Mode.SHADOW);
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
