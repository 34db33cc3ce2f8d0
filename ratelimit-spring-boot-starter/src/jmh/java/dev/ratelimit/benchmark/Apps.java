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

    /** Returns the properties of one filter of Bucket4j's starter, followed by some others. */
    static String[] starterFilter(String key, long permits, String unit, String... others) {
        String bandwidth = "rate-limits[0].bandwidths[0].";
        Stream<String> settings = Stream.of(
                "cache-name=buckets",
                "url=/api/service0/.*",
                "rate-limits[0].cache-key=" + key,
                bandwidth + "capacity=" + permits,
                bandwidth + "time=1",
                bandwidth + "unit=" + unit,
                bandwidth + "refill-speed=greedy");
        return Stream.concat(settings.map(setting -> "bucket4j.filters[0]." + setting), Arrays.stream(others))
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
