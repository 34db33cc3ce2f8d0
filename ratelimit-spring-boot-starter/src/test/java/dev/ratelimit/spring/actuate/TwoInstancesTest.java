package dev.ratelimit.spring.actuate;

import static dev.ratelimit.spring.actuate.Operator.key;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.spring.actuate.Operator.Answer;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.support.RedisServer;
import dev.ratelimit.spring.support.TestApp;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

@ExtendWith(OutputCaptureExtension.class)
class TwoInstancesTest {

    private static final String SECRET = "sk_live_4f9a1c";

    private static RedisServer redis;
    private static TestApp east;
    private static TestApp west;

    @BeforeAll
    static void startBoth() {
        redis = RedisServer.start();
        east = start();
        west = start();
    }

    @AfterAll
    static void stopBoth() {
        if (redis != null) {
            Stream.of(east, west).filter(Objects::nonNull).forEach(TestApp::close);
            redis.close();
        }
    }

    private static TestApp start(String... more) {
        List<String> properties = new ArrayList<>(List.of(
                Operator.EXPOSED,
                Operator.WRITABLE,
                redis.property(),
                "ratelimit.store=redis",
                "ratelimit.redis.timeout=30s",
                "ratelimit.policies.api.paths=/api",
                "ratelimit.policies.api.key=header:Api-Key",
                "ratelimit.policies.api.limit=2/day",
                "ratelimit.policies.api.ban-for=1h",
                "ratelimit.policies.search.paths=/search",
                "ratelimit.policies.search.limit=2/day"));
        properties.addAll(List.of(more));
        return TestApp.start(List.of(Shop.class), properties.toArray(String[]::new));
    }

    private static List<Integer> call(TestApp instance, int times) {
        return Shop.visit(instance, times, "/api", "Api-Key", SECRET);
    }

    private static Object limitOn(TestApp instance, String policy) {
        return new Operator(instance).get(policy).at("limits[0]");
    }

    private static void eventually(ThrowingRunnable assertion) {
        await().pollInterval(Duration.ofMillis(20))
                .atMost(Duration.ofSeconds(30))
                .untilAsserted(assertion);
    }

    @Test
    void aRefusedCustomerIsFoundInspectedUnblockedAndGivenMore(CapturedOutput log) {
        assertThat(call(west, 1)).containsExactly(200);
        assertThat(call(east, 3)).containsExactly(200, 429, 429);

        String fingerprint = (String) new Operator(east).get("api").at("topRejected[0].key");
        assertThat(fingerprint).isEqualTo(Fingerprint.of(SECRET));

        Answer state = new Operator(west).get("api" + key(fingerprint));
        assertThat(state.at("remaining")).isEqualTo(0);
        assertThat((Integer) state.at("retryAfterSeconds")).isBetween(11 * 3600, 12 * 3600);

        assertThat(new Operator(west).delete("api" + key(fingerprint)).at("remaining"))
                .isEqualTo(2);
        eventually(() -> assertThat(call(east, 1)).containsExactly(200));

        assertThat(new Operator(east).post("api", "{'limit':'5/day'}").at("shared"))
                .isEqualTo(true);
        eventually(() -> assertThat(limitOn(west, "api")).isEqualTo("5/day"));
        assertThat(call(west, 2)).containsExactly(200, 200);
        assertThat(call(east, 3)).containsExactly(200, 200, 429);

        assertThat(log.getAll() + state + redis.cli("KEYS", "*"))
                .contains("changed from 2/day to 5/day by way of the shared store")
                .doesNotContain(SECRET);
    }

    @Test
    void aChangeOutlivesARestartButNeitherADeploymentNorItsRollBack() {
        String alone = "ratelimit.redis.prefix=deployed";
        try (TestApp first = start(alone)) {
            new Operator(first).post("search", "{'limit':'3/day'}");
        }
        try (TestApp withoutEndpoint = start(alone, "management.endpoint.ratelimits.access=none")) {
            assertThat(Shop.visit(withoutEndpoint, 4, "/search")).containsExactly(200, 200, 200, 429);
        }
        try (TestApp deployed = start(alone, "ratelimit.policies.search.limit=7/day")) {
            assertThat(limitOn(deployed, "search")).isEqualTo("7/day");
        }
        try (TestApp rolledBack = start(alone)) {
            assertThat(limitOn(rolledBack, "search")).isEqualTo("2/day");
        }
    }

    @Test
    void aWriteThatCannotBeSharedFailsAndChangesNothing() {
        Operator operator = new Operator(east);
        operator.post("search", "{'limit':'1/day'}");
        assertThat(Shop.visit(east, 2, "/search")).containsExactly(200, 429);

        redis.cli("SAVE");
        redis.kill();
        try {
            for (Answer answer : List.of(
                    operator.post("search", "{'limit':'9/day','mode':'off'}"),
                    operator.delete("search?key=ip=127.0.0.1"))) {
                assertThat(answer.status()).isEqualTo(503);
                assertThat(answer.at("error")).asString().contains("out of reach");
            }
            assertThat(limitOn(east, "search")).isEqualTo("1/day");
            assertThat(operator.get("search?key=ann").at("degraded")).isEqualTo(true);
        } finally {
            redis.restart();
        }

        for (TestApp instance : List.of(east, west)) {
            eventually(() -> assertThat(new Operator(instance)
                            .post("Shop.annotated", "{'mode':'configured'}")
                            .status())
                    .isEqualTo(200));
        }
        eventually(() -> assertThat(limitOn(west, "search")).isEqualTo("1/day"));
        assertThat(Shop.visit(west, 1, "/search")).containsExactly(429);
    }
}
