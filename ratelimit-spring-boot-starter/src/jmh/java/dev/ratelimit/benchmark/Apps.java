package dev.ratelimit.benchmark;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;

/** Starts ordinary Boot applications, with the actuator and its metrics on. */
final class Apps {

    static final String NO_WEB = "spring.main.web-application-type=none";

    private static final String DATA_SOURCE = "org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration";

    private Apps() {}

    @EnableAutoConfiguration
    static class Everything {}

    /** Returns a policy's semicolon-separated settings as properties, followed by some others. */
    static String[] policy(String name, String settings, String... others) {
        return Stream.concat(
                        Arrays.stream(settings.split(";")).map(setting -> "ratelimit.policies." + name + "." + setting),
                        Arrays.stream(others))
                .toArray(String[]::new);
    }

    static ConfigurableApplicationContext start(List<Class<?>> classes, String... properties) {
        return new SpringApplicationBuilder(Everything.class)
                .sources(classes.toArray(Class<?>[]::new))
                .properties("server.port=0", "server.address=127.0.0.1", "server.shutdown=immediate")
                .properties("spring.main.banner-mode=off", "logging.level.root=error")
                .properties("spring.data.redis.repositories.enabled=false")
                .properties("spring.autoconfigure.exclude=" + DATA_SOURCE)
                .properties(properties)
                .run();
    }
}
