package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;
import org.springframework.web.client.RestClient;

class WithoutRedisTest {

    @Test
    void withoutTheProfileTheSampleServesLoopbackAndNeverCallsRedis() throws IOException {
        try (var redis = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
            redis.configureBlocking(false);
            try (var app = SpringApplication.run(
                    BookshopApplication.class,
                    "--server.port=0",
                    "--management.endpoint.ratelimits.access=unrestricted",
                    "--spring.data.redis.url=redis://127.0.0.1:"
                            + redis.socket().getLocalPort(),
                    "--spring.data.redis.timeout=1s")) {
                var sample = RestClient.create(
                        "http://127.0.0.1:" + app.getEnvironment().getProperty("local.server.port"));
                for (String path : List.of("/api/search?q=time", "/actuator/prometheus", "/actuator/ratelimits/api")) {
                    assertThat(sample.get().uri(path).retrieve().body(String.class))
                            .isNotEmpty();
                }

                assertThat(sample.get().uri("/actuator/health").retrieve().body(String.class))
                        .contains("\"UP\"");
                assertThat(sample.get()
                                .uri("/actuator/metrics/ratelimit.requests?tag=policy:api")
                                .retrieve()
                                .body(String.class))
                        .contains("\"value\":1.0");
                assertThat(sample.delete()
                                .uri("/actuator/ratelimits/api?key=ip=127.0.0.1")
                                .retrieve()
                                .body(String.class))
                        .as("a reset, which carries no CSRF token")
                        .contains("\"remaining\":30");
                assertThat(app.getEnvironment().getProperty("server.address")).isEqualTo("127.0.0.1");
            }

            assertThat(redis.accept()).as("a connection to Redis").isNull();
        }
    }
}
