package dev.ratelimit.spring.store.shared;

import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import io.micrometer.core.instrument.MeterRegistry;
import java.net.http.HttpRequest.BodyPublishers;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Live changes, health and meters on two instances, whose application counts in one store and one policy in another. */
class OperationsTest {

    private final Instances instances = new Instances();

    @AfterEach
    void stop() throws Exception {
        instances.close();
    }

    @ParameterizedTest
    @CsvSource({
        "POSTGRESQL, jdbc, MEMCACHED, memcached",
        "MEMCACHED, memcached, H2, jdbc",
        "MARIADB, jdbc, REDIS, redis"
    })
    void eachStoreSharesItsPoliciesAndShowsItsOwnOutage(
            StoreKind mainKind, String mainType, StoreKind otherKind, String otherType) {
        StoreFixture main = instances.own(mainKind.open());
        StoreFixture other = instances.own(otherKind.open());
        TestApp east = start(main, other, otherType);
        TestApp west = start(main, other, otherType);
        MeterRegistry meters = east.bean(MeterRegistry.class);

        for (String policy : List.of("api", "export")) {
            assertThat(List.of(east, west, east))
                    .map(app -> allows(app, policy))
                    .containsExactly(true, true, false);

            assertThat(TestApp.send(east.request("/actuator/ratelimits/" + policy, "Content-Type", "application/json")
                                    .POST(BodyPublishers.ofString("{\"limit\":\"3/day\"}")))
                            .body())
                    .contains("\"shared\":true");
            eventually()
                    .until(() ->
                            west.get("/actuator/ratelimits/" + policy).body().contains("[\"3/day\"]"));
            assertThat(List.of(west, east)).map(app -> allows(app, policy)).containsExactly(true, false);
        }
        assertThat(main.names()).anyMatch(name -> name.contains(":api:")).noneMatch(name -> name.contains(":export:"));
        assertThat(other.names()).anyMatch(name -> name.contains(":export:"));
        assertThat(health(east)).contains(mainType, otherType, "\"degraded\":false");
        assertThat(List.of(mainType, otherType))
                .allMatch(type -> meters.get("ratelimit.store.calls")
                                .tag("store", type)
                                .timer()
                                .count()
                        > 0);

        other.beginOutage();
        assertThat(limiter(east, "export").decide("bob", 1).storeUnavailable()).isTrue();
        assertThat(limiter(east, "api").tryAcquire("bob")).isTrue();
        assertThat(health(east)).contains("\"UP\"", "\"degraded\":true", "\"cause\":\"" + otherType);
        assertThat(List.of(mainType, otherType))
                .map(type -> meters.get("ratelimit.store.degraded")
                        .tag("store", type)
                        .gauge()
                        .value())
                .containsExactly(0.0, 1.0);
        assertThat(List.of(mainType, otherType))
                .map(type -> meters.get("ratelimit.store.failures")
                        .tag("store", type)
                        .functionCounter()
                        .count())
                .containsExactly(0.0, 1.0);

        other.endOutage();
        eventually().until(() -> health(east).contains("\"degraded\":false"));
    }

    private TestApp start(StoreFixture main, StoreFixture other, String otherType) {
        List<String> properties = new ArrayList<>(other.properties());
        properties.addAll(main.properties());
        properties.addAll(List.of(
                "management.endpoints.web.exposure.include=health,ratelimits",
                "management.endpoint.ratelimits.access=unrestricted",
                "management.endpoint.health.show-details=always",
                "ratelimit.on-store-failure=deny",
                "ratelimit.policies.api.limit=2/day",
                "ratelimit.policies.export.limit=2/day",
                "ratelimit.policies.export.store=" + otherType));
        return instances.own(TestApp.start(List.of(), properties.toArray(String[]::new)));
    }

    private static KeyedRateLimiter limiter(TestApp app, String policy) {
        return app.bean(RateLimiters.class).policy(policy);
    }

    private static boolean allows(TestApp app, String policy) {
        return limiter(app, policy).tryAcquire("ann");
    }

    private static String health(TestApp app) {
        return app.get("/actuator/health/rateLimitStore").body();
    }
}
