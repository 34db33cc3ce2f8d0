package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.shared.Applications.spend;
import static dev.ratelimit.spring.store.shared.Instances.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.RedisServer;
import org.junit.jupiter.api.Test;

class SentinelTest {

    @Test
    void countingGoesOnWhereItWasAfterAFailover() {
        try (RedisServer primary = RedisServer.start("repl-diskless-sync-delay 0");
                RedisServer replica = RedisServer.start("replicaof 127.0.0.1 " + primary.port())) {
            eventually().until(() -> primary.cli("info", "replication").contains("state=online"));
            try (RedisServer sentinel = RedisServer.sentinel(
                    "sentinel monitor limits 127.0.0.1 " + primary.port() + " 1",
                    "sentinel down-after-milliseconds limits 2000",
                    "sentinel failover-timeout limits 5000")) {
                eventually()
                        .until(() ->
                                sentinel.cli("sentinel", "replicas", "limits").contains("master-link-status\nok"));
                failOver(primary, replica, sentinel);
            }
        }
    }

    private static void failOver(RedisServer primary, RedisServer replica, RedisServer sentinel) {
        Wiring.APPLICATION
                .withPropertyValues(
                        "spring.data.redis.sentinel.master=limits",
                        "spring.data.redis.sentinel.nodes=127.0.0.1:" + sentinel.port())
                .run(context -> {
                    assertThat(spend(context, "key")).isEqualTo(9);
                    eventually().until(() -> replica.cli("keys", "*").contains(":api:"));

                    primary.kill();

                    assertThat(spend(context, "key")).isEqualTo(-1);
                    assertThat(eventually().until(() -> spend(context, "key"), left -> left >= 0))
                            .isEqualTo(8);
                    assertThat(replica.cli("role")).startsWith("master");
                });
    }
}
