package dev.ratelimit.spring.reactive;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ForwardedPrefixTest {

    private static final String PREFIX = "X-Forwarded-Prefix";

    private static TestApp start(String strategy, String basePath) {
        return TestApp.start(
                Stack.WEBFLUX,
                List.of(),
                "server.forward-headers-strategy=" + strategy,
                "server.request.header.forwarded.use-prefix=true",
                "spring.webflux.base-path=" + basePath,
                "ratelimit.policies.login.paths=/api/login, /api/base/login",
                "ratelimit.policies.login.limit=0/h",
                "ratelimit.policies.all.paths=/**",
                "ratelimit.policies.all.exclude=/login, /public/**",
                "ratelimit.policies.all.limit=0/h");
    }

    @ParameterizedTest
    @ValueSource(strings = {"framework", "native"})
    void aPrefixNeitherHidesAPathNorUndoesAnExclusion(String strategy) {
        try (TestApp app = start(strategy, "")) {
            assertThat(app.get("/login").statusCode()).isEqualTo(404);
            assertThat(app.get("/login", PREFIX, "/api").body()).contains("\"violated-policies\":[\"login\"]");
            assertThat(app.get("/api/login", PREFIX, "/shop").body()).contains("\"login\"");
            assertThat(app.get("/public/a", PREFIX, "/shop").statusCode()).isEqualTo(404);
        }
    }

    @Test
    void theBasePathIsNoPartOfTheWholePath() {
        try (TestApp app = start("native", "/base")) {
            assertThat(app.get("/base/login").statusCode()).isEqualTo(404);
            assertThat(app.get("/base/login", PREFIX, "/base/api").body()).contains("\"login\"");
        }
    }
}
