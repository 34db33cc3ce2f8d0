package dev.ratelimit.benchmark;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.profile.GCProfiler;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.ChainedOptionsBuilder;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;

/** Runs each case once, on the class path that it needs. */
final class Jmh {

    /** An untouched heap would make the peers that allocate look slower than they are. */
    static final List<String> JVM = List.of("-Xms2g", "-Xmx2g", "-XX:+AlwaysPreTouch", "-XX:+UseG1GC");

    static final String CLASS_PATH = System.getProperty("java.class.path");

    private final int forks;
    private final Map<List<Object>, RunResult> results = new HashMap<>();

    Jmh(int forks) {
        this.forks = forks;
    }

    RunResult run(Case measured, Mode mode) throws IOException, RunnerException {
        List<Object> id = List.of(measured, mode);
        if (!results.containsKey(id)) {
            try (Redis redis = measured.benchmark() == RedisBenchmark.class ? new Redis() : null) {
                ChainedOptionsBuilder options = options(measured, mode);
                if (redis != null) {
                    options.jvmArgsAppend("-D" + Redis.PORT + "=" + redis.port);
                }
                // JMH gives its forks this property as their class path.
                System.setProperty("java.class.path", classPath(measured));
                results.put(id, new Runner(options.build()).runSingle());
            }
        }
        return results.get(id);
    }

    private ChainedOptionsBuilder options(Case measured, Mode mode) {
        ChainedOptionsBuilder options = new OptionsBuilder()
                .include(measured.benchmark().getName() + ".run")
                .mode(mode)
                .timeUnit(TimeUnit.MICROSECONDS)
                .threads(measured.threads())
                // Threads that wait for Redis start together anyway, and spinning until they do would starve it.
                .syncIterations(measured.benchmark() != RedisBenchmark.class)
                .forks(forks)
                .jvmArgs(JVM.toArray(String[]::new))
                .warmupIterations(1)
                .warmupTime(TimeValue.milliseconds(warmUpMillis(measured)))
                .measurementIterations(3)
                .measurementTime(TimeValue.milliseconds(iterationMillis(measured)))
                .addProfiler(GCProfiler.class)
                .shouldFailOnError(true)
                .output("jmh.log");
        measured.parameters().forEach(options::param);
        return options;
    }

    /** Busy threads that outnumber the cores start and stop far apart, which inflates a short iteration. */
    private static long iterationMillis(Case measured) {
        if (measured.threads() > 2 && measured.benchmark() != RedisBenchmark.class) {
            return 2000;
        }
        return measured.benchmark() == CoreBenchmark.class ? 300 : 500;
    }

    /** The more code or data a case has, the longer it takes to settle. */
    private static long warmUpMillis(Case measured) {
        if (measured.benchmark() == CoreBenchmark.class) {
            return measured.threads() > 2 ? 3000 : 700;
        }
        String keys = measured.parameters().getOrDefault("keys", "1000");
        // So many threads leave the JIT compiler little of two cores.
        if (measured.threads() > 2) {
            return 12_000;
        }
        if (keys.equals("1000000")) {
            return 6000;
        }
        boolean small = measured.benchmark() == KeyedBenchmark.class
                && !measured.parameters().containsKey("keys");
        return small ? 1500 : 4500;
    }

    private static String classPath(Case measured) throws IOException {
        String boot3 = Files.readString(Path.of("../jmh-boot3/classpath.txt")).strip();
        if (measured.limiter().equals("Bucket4j starter")) {
            return Path.of("test-classes").toAbsolutePath() + File.pathSeparator + boot3;
        }
        if (measured.benchmark() != RedisBenchmark.class) {
            return CLASS_PATH;
        }
        // Bucket4j's Redis module needs the core of its own release, which has the same packages as the newest.
        String olderCore = Arrays.stream(boot3.split(File.pathSeparator))
                .filter(jar -> jar.contains("bucket4j-core-"))
                .findAny()
                .orElseThrow();
        return olderCore + File.pathSeparator + CLASS_PATH;
    }
}
