package dev.ratelimit.benchmark;

import static dev.ratelimit.benchmark.Chart.format;

import dev.ratelimit.benchmark.Plan.Row;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.CommandLineOptions;
import org.openjdk.jmh.runner.options.Options;
import org.openjdk.jmh.util.ListStatistics;
import org.openjdk.jmh.util.Statistics;

/**
 * Runs the benchmarks and prints Markdown tables. Arguments: a mode, a pattern of rows, and any options of JMH's. The
 * modes are {@code full}, {@code headline}, {@code quick}, and {@code ours}, which runs no peer.
 */
public final class Benchmarks {

    /** One row for each interface. */
    private static final String QUICK =
            "^(Core, 1 thread|Keyed, 1,000(,000)? keys, 1 thread|Annotation|Filter|Redis, token-bucket, 1,000.*|HTTP|Heap.*)$";

    /** The rows that matter most to someone choosing a library. */
    private static final String HEADLINE = String.join(
            "|",
            "^Core.*p99.9",
            "^Keyed, (1,000(,000)? keys, 1 thread|100,000 keys, refused|new keys against a full cache)$",
            "^Annotation(, concurrent)?$",
            "^Filter(, 100,000 IPv6.*|, WebFlux)?$",
            "^Redis, (CPU|token-bucket, 1,000)",
            "^Redis 1 ms away(?!.*reactive)",
            "^PostgreSQL",
            "^Memcached",
            "^Plans, (10,000|reserve)",
            "^HTTP, admitted");

    private final String mode;
    private final int forks;
    private final Jmh jmh;
    private final Predicate<String> wanted;
    private final StringBuilder report = new StringBuilder();
    private final Map<String, Double> againstPeers = new LinkedHashMap<>();
    private boolean hasFailed;

    private Benchmarks(String mode, String only, Options given) throws IOException {
        this.mode = mode;
        String rows = switch (mode) {
            case "quick" -> QUICK;
            case "headline" -> HEADLINE;
            case "full", "ours" -> ".";
            default -> throw new IllegalArgumentException("There is no mode " + mode);
        };
        forks = given.getForkCount().orElse(mode.equals("full") ? 3 : 1);
        jmh = new Jmh(forks, given);
        wanted = Pattern.compile(only.equals(".") ? rows : only).asPredicate();
    }

    public static void main(String[] arguments) throws Exception {
        Options given = new CommandLineOptions(Arrays.copyOfRange(arguments, 2, arguments.length));
        Benchmarks run = new Benchmarks(arguments[0], arguments[1], given);
        run.comparisons();
        run.http();
        run.latency();
        run.footprint();
        System.exit(run.hasFailed ? 1 : 0);
    }

    private void comparisons() throws Exception {
        print("| Work | Ours | Against | Theirs | Ratio | Target | Bytes/call, ours and theirs |");
        print("|---|--:|---|--:|--:|--:|--:|");
        for (Row row : Plan.comparisons(!mode.equals("headline"))) {
            if (!wanted.test(row.work())) {
                continue;
            }
            try {
                print("| " + row.work() + " | " + compare(row) + " |");
            } catch (RunnerException e) {
                // The other rows are still worth their time.
                hasFailed = true;
                print("| " + row.work() + " | **failed**, see jmh.log | | | | | |");
            }
        }
        Files.writeString(Path.of("performance.svg"), Chart.svg(againstPeers));
    }

    private String compare(Row row) throws Exception {
        Metric metric = row.metric();
        RunResult ours = run(row, row.ours());
        if (mode.equals("ours")) {
            return format("%s | | | | | %.0f", figure(metric, ours), bytes(ours));
        }
        Case rival = row.rivals().get(0);
        for (Case other : row.rivals()) {
            rival = metric.lead(run(row, other), run(row, rival)) > 1 ? other : rival;
        }
        RunResult theirs = run(row, rival);
        double lead = metric.lead(ours, theirs);
        if (metric == Metric.THROUGHPUT && !rival.limiter().matches("ratelimit|clock.*")) {
            againstPeers.put(row.work(), lead);
        }
        boolean isCeiling = metric == Metric.ROUND_TRIPS;
        double ratio = isCeiling ? 1 / lead : lead;
        return format(
                "%s | %s | %s | %.2f | %s | %.0f, %.0f",
                figure(metric, ours),
                rival.limiter().replace("ratelimit", "our plain case"),
                figure(metric, theirs),
                ratio,
                isCeiling ? "at most " + verdict(ratio <= row.target(), row.target()) : verdict(ratio, row.target()),
                bytes(ours),
                bytes(theirs));
    }

    private RunResult run(Row row, Case measured) throws Exception {
        return jmh.run(measured, row.metric().mode);
    }

    private static String figure(Metric metric, RunResult result) {
        String value = metric == Metric.THROUGHPUT ? withError(metric.samples(result)) : rounded(metric.of(result));
        return value + " " + metric.unit(result);
    }

    private static double bytes(RunResult result) {
        return result.getSecondaryResults().get("gc.alloc.rate.norm").getScore();
    }

    private void http() throws Exception {
        List<String> routes = wanted.test("HTTP") ? HttpLoad.ROUTES : HttpLoad.ADMITTED;
        if (!wanted.test("HTTP") && !wanted.test("HTTP, admitted")) {
            return;
        }
        print("\n| HTTP route | Requests/s | Against | Ratio | Target |\n|---|--:|---|--:|--:|");
        Map<String, ListStatistics> rates = HttpLoad.measure(forks, routes);
        for (String route : routes) {
            boolean isLimited = route.matches("filter|annotation");
            String against = isLimited ? "headers-alone" : "open";
            double ratio = rates.get(route).getMean() / rates.get(against).getMean();
            double target = isLimited ? 0.97 : route.endsWith("429") ? 1 : Double.NaN;
            print(format(
                    "| %s | %s | %s | %.2f | %s |",
                    route, withError(rates.get(route)), against, ratio, verdict(ratio, target)));
        }
    }

    private void latency() throws Exception {
        if (!wanted.test("Latency")) {
            return;
        }
        print("\n| Latency at p99.9 and p99.99 | Ours, µs | Peers, µs |\n|---|--:|---|");
        for (Row row : Plan.latency()) {
            StringBuilder peers = new StringBuilder();
            for (Case rival : row.rivals()) {
                peers.append(format("%s%s %s", peers.isEmpty() ? "" : "; ", rival.limiter(), tail(rival)));
            }
            print(format("| %s | %s | %s |", row.work(), tail(row.ours()), peers));
        }
    }

    private String tail(Case measured) throws Exception {
        Statistics times = jmh.run(measured, Mode.SampleTime).getPrimaryResult().getStatistics();
        return format("%,.2f and %,.0f", times.getPercentile(99.9), times.getPercentile(99.99));
    }

    private void footprint() throws Exception {
        if (wanted.test("Heap")) {
            double ours = measure("heap", "ratelimit");
            double theirs = measure("heap", "Bucket4j");
            print(format(
                    "%nHeap per key, without the key: %.0f B. Bucket4j in Caffeine takes %.0f B, or %.2f times that (target %s).",
                    ours, theirs, theirs / ours, verdict(theirs / ours, 2)));
        }
        if (wanted.test("Startup")) {
            ListStatistics on = new ListStatistics();
            ListStatistics off = new ListStatistics();
            for (int i = 0; i < 2 * forks; i++) {
                on.addValue(measure("startup", "true"));
                off.addValue(measure("startup", "false"));
            }
            print(format(
                    "%nStartup with five policies: %s ms, and %s ms with limiting off.",
                    withError(on), withError(off)));
        }
    }

    private static double measure(String what, String argument) throws Exception {
        return Double.parseDouble(Children.output(Children.java(Footprint.class, what, argument)));
    }

    /** The mean, and half the width of its 95% confidence interval. */
    private static String withError(Statistics values) {
        double mean = values.getMean();
        return format("%s ±%.0f%%", rounded(mean), 100 * values.getMeanErrorAt(0.95) / mean);
    }

    private static String rounded(double value) {
        return value >= 100 ? format("%,.0f", value) : format("%.3g", value);
    }

    private static String verdict(double ratio, double target) {
        return Double.isNaN(target) ? "" : verdict(ratio >= target, target);
    }

    private static String verdict(boolean isMet, double target) {
        return format("%.2f%s", target, isMet ? "" : ", **missed**");
    }

    private void print(String line) throws IOException {
        System.out.println(line);
        Files.writeString(Path.of("results.md"), report.append(line).append('\n'));
    }
}
