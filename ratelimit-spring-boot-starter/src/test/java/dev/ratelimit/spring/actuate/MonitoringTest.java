package dev.ratelimit.spring.actuate;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** What an operator gets by exposing the endpoint and setting nothing else. */
class MonitoringTest {

    private static TestApp app;
    private static MeterRegistry registry;

    @BeforeAll
    static void start() {
        app = TestApp.start(
                List.of(Shop.class, Shop.Login.class, TestApp.StoppedClock.class),
                "management.endpoints.web.exposure.include=*",
                "ratelimit.policies.api.paths=/api",
                "ratelimit.policies.api.limit=2/min",
                "ratelimit.policies.api.tiers.gold.roles=GOLD",
                "ratelimit.policies.api.tiers.gold.limit=4/min",
                "ratelimit.policies.trial.paths=/trial",
                "ratelimit.policies.trial.limit=1/min",
                "ratelimit.policies.trial.mode=shadow",
                "ratelimit.policies.queue.paths=/queue",
                "ratelimit.policies.queue.limit=50/s leaky-bucket",
                "ratelimit.policies.small.limit=100/min",
                "ratelimit.policies.small.max-keys=10");
        registry = app.bean(MeterRegistry.class);
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    private static double requests(String policy, String tier, String outcome) {
        return registry.get("ratelimit.requests")
                .tags("policy", policy, "tier", tier, "outcome", outcome)
                .functionCounter()
                .count();
    }

    @Test
    void writesAreRefused() {
        Operator operator = new Operator(app);
        assertThat(Shop.visit(app, 1, "/by/annotation", "User", "ann")).containsExactly(200);

        assertThat(operator.post("Shop.annotated", "{'limit':'9/min'}").status())
                .isEqualTo(405);
        assertThat(operator.delete("Shop.annotated?key=ann").status()).isEqualTo(405);

        assertThat(operator.get("Shop.annotated?key=ann").at("remaining")).isEqualTo(0);
        assertThat(Shop.visit(app, 1, "/by/annotation", "User", "ann")).containsExactly(429);
    }

    @Test
    void requestsAreCountedByPolicyTierAndOutcome() {
        Shop.visit(app, 3, "/api", "User", "ann");
        Shop.visit(app, 7, "/api", "User", "bob", "Role", "GOLD");
        Shop.visit(app, 6, "/trial");

        assertThat(requests("api", "default", "allowed")).isEqualTo(2);
        assertThat(requests("api", "default", "rejected")).isEqualTo(1);
        assertThat(requests("api", "gold", "allowed")).isEqualTo(4);
        assertThat(requests("api", "gold", "rejected")).isEqualTo(3);
        assertThat(requests("trial", "default", "shadowed")).isEqualTo(5);
        assertThat(requests("trial", "default", "rejected")).isZero();
    }

    @Test
    void onlyRequestsThatQueuedAreTimed() {
        Shop.visit(app, 3, "/queue");

        Timer waits = registry.get("ratelimit.wait").tag("policy", "queue").timer();

        assertThat(waits.count()).isEqualTo(2);
        assertThat(waits.totalTime(TimeUnit.MILLISECONDS)).isEqualTo(20 + 40);
    }

    @Test
    void manyKeysShowAsKeysAndEvictionsButAddNoMeter() {
        List<Meter.Id> before = ours();

        for (int i = 0; i < 1000; i++) {
            app.bean(RateLimiters.class).policy("small").tryAcquire("key" + i);
        }

        assertThat(registry.get("ratelimit.keys").tag("policy", "small").gauge().value())
                .isBetween(1.0, 20.0);
        assertThat(registry.get("ratelimit.evictions")
                        .tag("policy", "small")
                        .functionCounter()
                        .count())
                .isBetween(980.0, 999.0);
        assertThat(ours()).hasSameElementsAs(before);
    }

    private static List<Meter.Id> ours() {
        return registry.getMeters().stream()
                .map(Meter::getId)
                .filter(id -> id.getName().startsWith("ratelimit."))
                .toList();
    }
}
