package dev.ratelimit.benchmark;

import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.util.Statistics;

/** What a row compares. */
enum Metric {
    THROUGHPUT(Mode.Throughput),
    /** The median of the iterations, as the last one pays for shutting down. */
    CPU(Mode.Throughput),
    MEDIAN(Mode.SampleTime),
    P99_9(Mode.SampleTime),
    /** Our median as a multiple of a bare round trip's. Its target is a ceiling. */
    ROUND_TRIPS(Mode.SampleTime);

    final Mode mode;

    Metric(Mode mode) {
        this.mode = mode;
    }

    String unit(RunResult result) {
        String rate = result.getPrimaryResult().getScoreUnit();
        return this == THROUGHPUT ? rate.replace("ops", "calls").replace("us", "µs") : "µs";
    }

    Statistics samples(RunResult result) {
        return (this == CPU ? result.getSecondaryResults().get(CpuProfiler.LABEL) : result.getPrimaryResult())
                .getStatistics();
    }

    double of(RunResult result) {
        Statistics samples = samples(result);
        return this == THROUGHPUT ? samples.getMean() : samples.getPercentile(this == P99_9 ? 99.9 : 50);
    }

    /** Returns how many times better one result is than another. */
    double lead(RunResult one, RunResult other) {
        return this == THROUGHPUT ? of(one) / of(other) : of(other) / of(one);
    }
}
