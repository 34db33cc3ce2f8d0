package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.Programs;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AlertRulesTest {

    static final Path MONITORING =
            Path.of("../docs/monitoring").toAbsolutePath().normalize();

    @Test
    void theRulesPassTheirUnitTests(@TempDir Path folder) throws Exception {
        Path tests = MONITORING.resolve("alerts-test.yml");

        assertThat(Command.run(folder, Programs.require("promtool"), "test", "rules", tests))
                .contains("SUCCESS");
    }
}
