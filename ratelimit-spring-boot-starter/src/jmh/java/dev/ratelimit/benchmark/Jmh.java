package dev.ratelimit.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.profile.GCProfiler;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.format.OutputFormatFactory;
import org.openjdk.jmh.runner.options.ChainedOptionsBuilder;
import org.openjdk.jmh.runner.options.Options;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Runs each case once, on the class path that it needs. */
final class Jmh {

    /** An untouched heap would make the peers that allocate look slower than they are. */
    static final List<String> JVM = List.of("-Xms2g", "-Xmx2g", "-XX:+AlwaysPreTouch", "-XX:+UseG1GC");

    static final String CLASS_PATH = System.getProperty("java.class.path");

    private static final Path LOG = Path.of("jmh.log");

    private final int forks;
    private final Options given;
    private final Map<List<Object>, RunResult> results = new HashMap<>();

    /** Takes JMH's own options too, such as profilers and other lengths of the warm-up and the iterations. */
    Jmh(int forks, Options given) throws IOException {
        Files.deleteIfExists(LOG);
        this.forks = forks;
        this.given = given;
    }

    RunResult run(Case measured, Mode mode) throws Exception {
        List<Object> id = List.of(measured, mode);
        if (!results.containsKey(id)) {
            try (Server server = measured.store() == null ? null : new Server(measured.store());
                    Relay relay = measured.isAway() ? new Relay(server.port) : null;
                    PrintStream log = new PrintStream(new FileOutputStream(LOG.toFile(), true), true, UTF_8)) {
                ChainedOptionsBuilder options = options(measured, mode);
                if (server != null) {
                    options.addProfiler(CpuProfiler.class)
                            .jvmArgsPrepend(
                                    "-D" + Server.PORT + "=" + (relay == null ? server.port : relay.port()),
                                    "-D" + Server.PID + "=" + server.process.pid());
                }
                // JMH gives its forks this property as their class path.
                System.setProperty("java.class.path", classPath(measured));
                var format = OutputFormatFactory.createFormatInstance(log, VerboseMode.NORMAL);
                results.put(id, new Runner(options.build(), format).runSingle());
            }
        }
        return results.get(id);
    }

    private ChainedOptionsBuilder options(Case measured, Mode mode) throws IOException {
        ChainedOptionsBuilder options = new OptionsBuilder()
                .parent(given)
                .include(measured.benchmark().getName() + ".run")
                .mode(mode)
                .timeUnit(
                        measured.store() != null && mode == Mode.Throughput ? TimeUnit.SECONDS : TimeUnit.MICROSECONDS)
                .threads(measured.threads())
                // Threads that wait for a store start together anyway, and spinning until they do would starve it.
                .syncIterations(measured.store() == null)
                .forks(forks)
                .jvmArgs(JVM.toArray(String[]::new))
                // Where threads do not wait for each other, the set-up takes its time out of the first iteration.
                .warmupIterations(measured.store() == null ? 1 : 3)
                .warmupTime(given.getWarmupTime().orElse(TimeValue.milliseconds(warmUpMillis(measured))))
                .measurementIterations(given.getMeasurementIterations().orElse(3))
                .measurementTime(given.getMeasurementTime().orElse(TimeValue.milliseconds(iterationMillis(measured))))
                .addProfiler(GCProfiler.class)
                .shouldFailOnError(true);
        if ("virtual".equals(measured.parameters().get("style"))
                && Runtime.version().feature() < 21) {
            options.jvm(javaWithVirtualThreads());
        }
        measured.parameters().forEach(options::param);
        return options;
    }

    private static String javaWithVirtualThreads() throws IOException {
        Path jdks = Path.of(System.getProperty("java.home")).getParent();
        try (DirectoryStream<Path> installed = Files.newDirectoryStream(jdks)) {
            for (Path jdk : installed) {
                Path release = jdk.resolve("release");
                if (Files.exists(release)
                        && Files.readString(release).matches("(?s).*JAVA_VERSION=\"(2[1-9]|[3-9]\\d).*")) {
                    return jdk.resolve("bin/java").toString();
                }
            }
        }
        throw new IOException("Virtual threads need a JDK 21 or later in " + jdks);
    }

    /** Busy threads that outnumber the cores start and stop far apart, which inflates a short iteration. */
    private static long iterationMillis(Case measured) {
        if (measured.store() != null) {
            return 1000;
        }
        if (measured.threads() > 2) {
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
        if (measured.threads() > 2 || measured.benchmark() == CrowdBenchmark.class) {
            return measured.store() == null ? 12_000 : 7000;
        }
        // Its set-up has run several clients for three times as long as its three iterations.
        if (measured.isAway()) {
            return 500;
        }
        if (keys.equals("1000000") || measured.benchmark() == WebFilterBenchmark.class) {
            return 6000;
        }
        boolean small = measured.benchmark() == KeyedBenchmark.class
                && !measured.parameters().containsKey("keys");
        return small ? 1500 : 4500;
    }

    private static String classPath(Case measured) throws IOException {
        if (!measured.limiter().equals("Bucket4j starter")) {
            return CLASS_PATH;
        }
        String boot3 = Files.readString(Path.of("../jmh-boot3/classpath.txt")).strip();
        return String.join(File.pathSeparator, "test-classes", "../jmh-boot3/test-classes", boot3);
    }
}
