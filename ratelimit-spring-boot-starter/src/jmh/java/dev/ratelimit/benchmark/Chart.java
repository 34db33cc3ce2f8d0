package dev.ratelimit.benchmark;

import com.google.errorprone.annotations.FormatMethod;
import java.util.Locale;
import java.util.Map;

/** Draws ratios as bars on a logarithmic scale. */
final class Chart {

    private static final int ROW = 22;
    private static final int PAR = 400;
    private static final int PER_DOUBLING = 70;

    private Chart() {}

    static String svg(Map<String, Double> ratios) {
        int height = ROW * ratios.size() + 60;
        StringBuilder svg = new StringBuilder(format(
                "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 1040 %d' font-family='sans-serif' font-size='13'>%n"
                        + "<rect width='100%%' height='100%%' fill='white'/>%n"
                        + "<text x='%d' y='22' font-weight='bold'>Throughput, as a multiple of the fastest peer's (log scale)</text>%n",
                height, PAR));
        int y = 40;
        for (Map.Entry<String, Double> row : ratios.entrySet()) {
            double length = PER_DOUBLING * Math.log(row.getValue()) / Math.log(2);
            svg.append(format(
                    "<text x='%d' y='%d' text-anchor='end'>%s</text>"
                            + "<rect x='%.0f' y='%d' width='%.0f' height='15' fill='%s'/>"
                            + "<text x='%.0f' y='%d'>%.1fx</text>%n",
                    PAR - 60,
                    y + 12,
                    row.getKey(),
                    PAR + Math.min(0, length),
                    y,
                    Math.abs(length),
                    length < 0 ? "#c2410c" : "#0f766e",
                    PAR + Math.max(0, length) + 6,
                    y + 12,
                    row.getValue()));
            y += ROW;
        }
        return svg + format("<path d='M%d 34V%d' stroke='#444'/>%n</svg>%n", PAR, y);
    }

    @FormatMethod
    static String format(String pattern, Object... values) {
        return String.format(Locale.ROOT, pattern, values);
    }
}
