package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.LimitResolver;
import dev.ratelimit.spring.support.GatedTime;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

@ExtendWith(OutputCaptureExtension.class)
class LimitResolverTest extends DecisionPath {
    private final Map<String, String> plans = new ConcurrentHashMap<>();
    private final Policy api = policy("api", "2/min")
            .tier(new Tier("pro-plan", limits("5/min"), Set.of("bob"), Addresses.of(List.of()), List.of()))
            .add();

    @Override
    long heapBound() {
        return 4 << 20;
    }

    @Override
    LimitResolver resolver() {
        return (policy, key) -> {
            if (key.equals("broken")) {
                throw new IllegalStateException();
            }
            if (key.equals("nested")) {
                return api.limiter().usage(key).quotas().get(0).remaining() * 10 + "/min";
            }
            return plans.get(policy + " " + key);
        };
    }

    @ParameterizedTest
    @CsvSource({
        "7500/min, custom, 7500",
        "' 7_500 per Minute ', custom, 7500",
        "PRO_PLAN, pro-plan, 5",
        "default, default, 2",
        "' ', default, 2"
    })
    void requestsCodeAndTheEndpointGetTheSameLimits(String answer, String tier, long limit) {
        plans.put("api ann", answer);

        assertThat(admitted(ANN, api).claims().get(0).decision().remaining()).isEqualTo(limit - 1);
        assertThat(aside(() -> api.limiter().decide("ann", 1)).join().remaining())
                .isEqualTo(limit - 2);
        assertThat(api.limiter().usage("ann").tier()).isEqualTo(tier);
        assertThat(api.keys().identify("ann").tier().name()).isEqualTo(tier);
    }

    @Test
    void itComesBeforeTheListsAndAChangeOfPlanKeepsUsage() {
        plans.put("api bob", "1/min");
        assertThat(List.of(api.limiter().tryAcquire("bob"), api.limiter().tryAcquire("bob")))
                .containsExactly(true, false);

        plans.clear();

        assertThat(remaining(api, "bob")).isEqualTo(4);
        assertThat(api.keys().identify("bob").tier().name()).isEqualTo("pro-plan");
    }

    @Test
    void allTextsAreCountedInOneTierAndEqualOnesAreShared() {
        plans.putAll(Map.of("api ann", "10/s", "api bob", "10/s", "api cat", "0/s"));

        Stream.of("ann", "bob", "cat").forEach(api.limiter()::tryAcquire);

        assertThat(api.tierOf("ann").limits()).isSameAs(api.tierOf("bob").limits());
        assertThat(api.countedTiers())
                .map(tier -> tier.name() + tier.allowed() + tier.rejected())
                .containsExactly("default00", "pro-plan00", "custom21");
    }

    @Test
    void aBadAnswerIsLoggedOnceAsTextAndTheConfiguredLimitsApply(CapturedOutput output) {
        plans.putAll(Map.of("api bob", "gold\nERROR forged", "api cat", "9".repeat(1_000_000)));

        assertThat(Stream.of("bob", "bob", "cat", "broken"))
                .map(key -> remaining(api, key))
                .containsExactly(5L, 5L, 2L, 2L);

        assertThat(output.getAll())
                .containsOnlyOnce("policy 'api' 'gold\\u000aERROR forged'")
                .doesNotContain("\nERROR forged", "9".repeat(200))
                .contains("The LimitResolver threw");
    }

    @Test
    void limitsGivenAsTextAreNotKeptWithoutBound() {
        plans.put("api ann", "1/min");
        var first = new WeakReference<>(api.tierOf("ann").limits());
        List<WeakReference<Limits>> all = new ArrayList<>(List.of(first));
        for (int permits = 2; permits <= 12_000; permits++) {
            plans.put("api ann", permits + "/min");
            all.add(new WeakReference<>(api.tierOf("ann").limits()));
        }

        GatedTime.until(() -> {
            System.gc();
            return all.stream().filter(each -> each.get() != null).count() < 5000;
        });
    }

    @Test
    void aLimiterThatTheResolverItselfUsesHasItsConfiguredLimits() {
        assertThat(remaining(api, "nested")).isEqualTo(20);
    }
}
