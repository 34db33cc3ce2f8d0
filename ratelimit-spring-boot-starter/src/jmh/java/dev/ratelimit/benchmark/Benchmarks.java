package dev.ratelimit.benchmark;

import static dev.ratelimit.benchmark.Chart.format;

import dev.ratelimit.benchmark.Plan.Row;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.util.ListStatistics;
import org.openjdk.jmh.util.Statistics;

/** Runs the benchmarks and prints Markdown tables. Arguments: {@code full} or {@code quick}, and a pattern of rows. */
public final class Benchmarks {

    /** One row for each interface. */
    private static final String QUICK =
            "^(Core, 1 thread|Keyed, 1,000(,000)? keys, 1 thread|Annotation|Filter|Redis, token-bucket, 1,000.*|HTTP|Heap.*)$";

    private final int forks;
    private final Jmh jmh;
    private final Predicate<String> wanted;
    private final StringBuilder report = new StringBuilder();

    private Benchmarks(boolean quick, String only) {
        forks = quick ? 1 : 3;
        jmh = new Jmh(forks);
        wanted = Pattern.compile(quick && only.equals(".") ? QUICK : only).asPredicate();
    }

    public static void main(String[] arguments) throws Exception {
        Benchmarks run = new Benchmarks(arguments[0].equals("quick"), arguments[1]);
        run.throughput();
        run.http();
        run.latency();
        run.footprint();
    }

    private void throughput() throws Exception {
        Map<String, Double> againstPeers = new LinkedHashMap<>();
        print("| Work | Ours, calls/µs | Against | Calls/µs | Ratio | Target | Bytes/call, ours and theirs |");
        print("|---|--:|---|--:|--:|--:|--:|");
        for (Row row : Plan.throughput()) {
            if (!wanted.test(row.work())) {
                continue;
            }
            RunResult ours = jmh.run(row.ours(), Mode.Throughput);
            Case rival = row.rivals().get(0);
            for (Case other : row.rivals()) {
                rival = score(other) > score(rival) ? other : rival;
            }
            RunResult theirs = jmh.run(rival, Mode.Throughput);
            double ratio = score(row.ours()) / score(rival);
            boolean peer = !rival.limiter().matches("ratelimit|clock.*");
            if (peer) {
                againstPeers.put(row.work(), ratio);
            }
            print(format(
                    "| %s | %s | %s | %s | %.2f | %s | %.0f, %.0f |",
                    row.work(),
                    withError(ours.getPrimaryResult().getStatistics()),
                    rival.limiter().replace("ratelimit", "our plain case"),
                    withError(theirs.getPrimaryResult().getStatistics()),
                    ratio,
                    verdict(ratio, row.target()),
                    bytes(ours),
                    bytes(theirs)));
        }
        Files.writeString(Path.of("performance.svg"), Chart.svg(againstPeers));
    }

    private double score(Case measured) throws Exception {
        return jmh.run(measured, Mode.Throughput).getPrimaryResult().getScore();
    }

    private static double bytes(RunResult result) {
        return result.getSecondaryResults().get("gc.alloc.rate.norm").getScore();
    }

    private void http() throws Exception {
        if (!wanted.test("HTTP")) {
            return;
        }
        print("\n| HTTP route | Requests/s | Of the unlimited route's | Target |\n|---|--:|--:|--:|");
        Map<String, ListStatistics> rates = HttpLoad.measure(forks);
        for (String route : HttpLoad.ROUTES) {
            ListStatistics rate = rates.get(route);
            double ratio = rate.getMean() / rates.get("open").getMean();
            double target = route.matches("open|.*headers.*") ? Double.NaN : route.endsWith("429") ? 1 : 0.95;
            print(format("| %s | %s | %.2f | %s |", route, withError(rate), ratio, verdict(ratio, target)));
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
        String figure = mean >= 100 ? format("%,.0f", mean) : format("%.3g", mean);
        return format("%s ±%.0f%%", figure, 100 * values.getMeanErrorAt(0.95) / mean);
    }

    private static String verdict(double ratio, double target) {
        return Double.isNaN(target) ? "" : format("%.2f%s", target, ratio >= target ? "" : ", **missed**");
    }

    private void print(String line) throws IOException {
        System.out.println(line);
        Files.writeString(Path.of("results.md"), report.append(line).append('\n'));
    }
}
