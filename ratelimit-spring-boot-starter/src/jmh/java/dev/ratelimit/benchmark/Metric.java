package dev.ratelimit.benchmark;

import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.util.Statistics;

/** What a row compares. */
enum Metric {
    THROUGHPUT(Mode.Throughput, "calls/µs"),
    CPU(Mode.Throughput, "µs of CPU"),
    MEDIAN(Mode.SampleTime, "µs"),
    P99_9(Mode.SampleTime, "µs"),
    /** Our median as a multiple of a bare round trip's. Its target is a ceiling. */
    ROUND_TRIPS(Mode.SampleTime, "µs");

    final Mode mode;
    final String unit;

    Metric(Mode mode, String unit) {
        this.mode = mode;
        this.unit = unit;
    }

    Statistics samples(RunResult result) {
        return (this == CPU ? result.getSecondaryResults().get(CpuProfiler.LABEL) : result.getPrimaryResult())
                .getStatistics();
    }

    double of(RunResult result) {
        Statistics samples = samples(result);
        return mode == Mode.Throughput ? samples.getMean() : samples.getPercentile(this == P99_9 ? 99.9 : 50);
    }

    /** Returns how many times better one result is than another. */
    double lead(RunResult one, RunResult other) {
        return this == THROUGHPUT ? of(one) / of(other) : of(other) / of(one);
    }
}
