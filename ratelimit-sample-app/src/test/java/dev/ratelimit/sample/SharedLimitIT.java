package dev.ratelimit.sample;

import static dev.ratelimit.spring.support.RedisServer.freePort;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.Programs;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The script runs the packaged jar from a temporary folder. */
class SharedLimitIT {

    @Test
    void twoInstancesOfTheJarCountDownOneLimit(@TempDir Path folder) throws Exception {
        Programs.require("redis-server");
        Programs.require("curl");
        Path script = Path.of("scripts/shared-limit.sh").toAbsolutePath();
        // A busy machine must not pass for an outage.
        String patience = "RATELIMIT_REDIS_TIMEOUT=30s";
        int first = freePort();
        int second = freePort();

        List<String> lines = Command.run(
                        folder, "env", patience, Programs.require("bash"), script, first, second, freePort())
                .lines()
                .toList();

        assertThat(lines).hasSize(9);
        assertThat(lines.get(1)).contains("port " + first, " 200", "Remaining: 4");
        assertThat(lines.get(2)).contains("port " + second, " 200", "Remaining: 3");
        assertThat(lines.subList(6, 9)).anyMatch(line -> line.contains(" 429") && line.contains("Retry-After"));
    }
}
