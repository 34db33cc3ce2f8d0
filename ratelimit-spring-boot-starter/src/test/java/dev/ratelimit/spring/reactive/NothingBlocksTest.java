package dev.ratelimit.spring.reactive;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.ChildJvm;
import dev.ratelimit.spring.support.RedisServer;
import java.io.File;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class NothingBlocksTest {

    @Test
    void noEventLoopBlocksOnAnyStoreAndNoServletClassIsNeeded() throws Exception {
        String withoutServlets = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> !new File(entry)
                        .getName()
                        .matches(".*(servlet|tomcat|jetty|undertow|webmvc|jersey|springdoc).*\\.jar"))
                .collect(Collectors.joining(File.pathSeparator));
        try (RedisServer redis = RedisServer.start()) {
            String[] output = ChildJvm.run(
                            UnderBlockHound.class,
                            redis.property(),
                            "-XX:+AllowRedefinitionToAddDeleteMethods",
                            "-cp",
                            withoutServlets)
                    .split(UnderBlockHound.CONTROL, 2);

            assertThat(Stream.of(output[0].split(UnderBlockHound.FINDING, -1)).skip(1))
                    .isEmpty();
            for (String store : List.of("/memory/", "/redis/", "/jdbc/")) {
                assertThat(output[0])
                        .contains(
                                "\n" + store + "queue [200]",
                                "\n" + store + "slots [200]",
                                "/code" + store + "queue [200]",
                                "/code" + store + "slots [200]",
                                "/client" + store + "queue [200]",
                                "/client" + store + "slots [200]",
                                store + "window [200, 429]",
                                store + "refund [200, 429]");
            }
            assertThat(output[0]).contains("/redis/plain [200]", "/jdbc/mono [200]");
            assertThat(output[1]).as("a blocking call of Redis").contains(UnderBlockHound.FINDING, "tryAcquire");
        }
    }
}
