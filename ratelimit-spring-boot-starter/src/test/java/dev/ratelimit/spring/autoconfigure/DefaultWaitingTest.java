package dev.ratelimit.spring.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.support.Contexts;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.context.FilteredClassLoader;

/** A quarter of the server's threads may wait, and one key gets half of those places. */
class DefaultWaitingTest {

    private static final String BUT_UNDERTOW = "org.apache.catalina org.eclipse.jetty";

    @ParameterizedTest
    @CsvSource({
        "io.undertow, server.port=0, 25",
        "io.undertow, server.tomcat.threads.max=80, 10",
        "org.apache.catalina, server.jetty.threads.max=40, 5",
        "org.eclipse.jetty, server.undertow.threads.worker=16, 25",
        BUT_UNDERTOW + ", server.undertow.threads.worker=16, 2",
        BUT_UNDERTOW + ", server.undertow.threads.io=3, 3"
    })
    void theQueueFollowsTheThreadsOfTheServerInUse(String absent, String property, int waiting) {
        assertWaiting(absent, property, waiting);
    }

    @Test
    void onUndertowTheQueueFollowsTheProcessors() {
        assertWaiting(
                BUT_UNDERTOW, "server.port=0", Math.max(2, Runtime.getRuntime().availableProcessors()));
    }

    private static void assertWaiting(String absent, String property, int expected) {
        Contexts.plain()
                .withClassLoader(new FilteredClassLoader(absent.split(" ")))
                .withPropertyValues(
                        property,
                        "ratelimit.policies.api.limit=1/min",
                        "ratelimit.policies.api.key=global",
                        "ratelimit.policies.api.max-wait=24h")
                .run(context -> assertThat(queue(context.getBean(Policies.class), expected + 5))
                        .isEqualTo(expected));
    }

    private static int queue(Policies policies, int requests) {
        Policy policy = policies.get("api");
        CompletableFuture<Boolean> hungUp = new CompletableFuture<>();
        int waiting = 0;
        for (int i = 0; i < requests; i++) {
            Claim claim = policy.claim(new Caller() {}, policy.spec().key(), part -> null, 1, null);
            waiting += policies.newAdmission()
                            .admitRequest(List.of(claim), Runnable::run, hungUp)
                            .isDone()
                    ? 0
                    : 1;
        }
        hungUp.complete(true);
        return waiting;
    }
}
