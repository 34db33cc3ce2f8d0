package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Path;
import java.util.List;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DefaultProfileTest {

    @Test
    void withoutAProfileTheSampleServesLoopbackStartsNoDatabaseAndNeverCallsRedis(@TempDir Path folder)
            throws IOException {
        try (var redis = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
            redis.configureBlocking(false);
            try (var sample = RunningSample.start(
                    "management.endpoint.ratelimits.access=unrestricted",
                    "bookshop.database=" + folder.resolve("shop"),
                    "spring.data.redis.url=redis://127.0.0.1:" + redis.socket().getLocalPort(),
                    "spring.data.redis.timeout=1s")) {
                for (String path : List.of("/api/search?q=time", "/actuator/prometheus", "/actuator/ratelimits/api")) {
                    assertThat(sample.get(path)).isNotEmpty();
                }

                assertThat(sample.get("/actuator/health")).contains("\"UP\"");
                assertThat(sample.get("/actuator/metrics/ratelimit.requests?tag=policy:api"))
                        .contains("\"value\":1.0");
                assertThat(sample.client()
                                .delete()
                                .uri("/actuator/ratelimits/api?key=ip=127.0.0.1")
                                .retrieve()
                                .body(String.class))
                        .as("a reset, which carries no CSRF token")
                        .contains("\"remaining\":30");
                assertThat(sample.context().getEnvironment().getProperty("server.address"))
                        .isEqualTo("127.0.0.1");
                assertThat(sample.context().getBeanNamesForType(DataSource.class))
                        .isEmpty();
            }

            assertThat(redis.accept()).as("a connection to Redis").isNull();
            assertThat(folder).isEmptyDirectory();
        }
    }
}
