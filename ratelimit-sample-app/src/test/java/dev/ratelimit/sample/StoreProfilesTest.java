package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.Programs;
import dev.ratelimit.spring.support.RedisServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.time.Duration;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StoreProfilesTest {

    /** The month's words pay for one answer's estimate, so nothing refills while an instance starts. */
    private static final String ONE_ANSWER = "ratelimit.policies.words.limit=50/month";

    private static final String ADVICE = "/api/advice/3";

    @TempDir
    Path folder;

    @Test
    void underJdbcTheMonthsUsageSurvivesARestart() {
        String[] settings = {
            "spring.profiles.active=jdbc",
            "bookshop.database=" + folder.resolve("shop"),
            "ratelimit.jdbc.timeout=30s",
            ONE_ANSWER
        };
        try (var first = RunningSample.start(settings)) {
            assertThat(first.get(ADVICE)).startsWith("Try Middlemarch");
        }

        try (var restarted = RunningSample.start(settings)) {
            assertThat(restarted.status(ADVICE)).isEqualTo(429);
            assertThat(restarted.get("/account")).contains("\"50/month\",\"remaining\":31,");
        }
        assertThat(folder.resolve("shop.mv.db")).exists();
    }

    @Test
    void underMemcachedTwoInstancesShareALimit() throws IOException {
        int port = RedisServer.freePort();
        String[] settings = {
            "spring.profiles.active=memcached",
            "ratelimit.memcached.servers=127.0.0.1:" + port,
            "ratelimit.memcached.timeout=30s",
            ONE_ANSWER
        };
        Path program = Programs.require("memcached");
        try (var memcached = new Command(folder, program, "-l", "127.0.0.1", "-p", port, "-u", "nobody")) {
            Awaitility.await()
                    .atMost(Duration.ofSeconds(60))
                    .ignoreExceptions()
                    .untilAsserted(() -> new Socket(InetAddress.getLoopbackAddress(), port).close());
            try (var one = RunningSample.start(settings);
                    var other = RunningSample.start(settings)) {
                assertThat(one.get(ADVICE)).startsWith("Try Middlemarch");

                assertThat(other.status(ADVICE)).isEqualTo(429);
            }
        }
    }
}
