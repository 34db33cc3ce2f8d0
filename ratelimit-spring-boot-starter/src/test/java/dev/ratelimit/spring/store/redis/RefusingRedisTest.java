package dev.ratelimit.spring.store.redis;

import static dev.ratelimit.spring.store.shared.OutageTest.assertEachPolicyFollowsItsRule;

import dev.ratelimit.spring.store.shared.OutageTest;
import dev.ratelimit.spring.support.RedisServer;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** A Redis that answers, and takes no writes, is out of reach too. */
@ExtendWith(OutputCaptureExtension.class)
class RefusingRedisTest {

    /** A read-only Redis follows its own port, so that it follows nobody else's server. */
    @ParameterizedTest
    @CsvSource({"config set maxmemory 1, config set maxmemory 0", "replicaof 127.0.0.1 PORT, replicaof no one"})
    void eachPolicyFollowsItsRuleUntilRedisTakesWritesAgain(String begin, String end, CapturedOutput log)
            throws Exception {
        try (RedisInstances instances = new RedisInstances()) {
            RedisServer redis = instances.own(RedisServer.start());
            assertEachPolicyFollowsItsRule(
                    instances.on(RedisInstances.factory(redis), OutageTest.TIMEOUT),
                    () -> instances.on(redis),
                    () -> redis.cli(
                            begin.replace("PORT", String.valueOf(redis.port())).split(" ", -1)),
                    () -> redis.cli(end.split(" ", -1)),
                    log);
        }
    }
}
