package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Draws the manual's picture from what the algorithms really decide. */
class AlgorithmPictureTest {

    private static final int[] ARRIVALS = IntStream.concat(
                    IntStream.range(0, 19).map(call -> 6 * Math.max(0, call - 9)),
                    IntStream.range(0, 20).map(call -> call < 10 ? 174 : 186))
            .toArray();
    private static final int SECOND_HALF = 150;
    private static final int ROW = 84;
    private static final int TOP = 56;
    private static final int BOTTOM = TOP + 5 * ROW;

    private final StringBuilder svg = new StringBuilder();

    @Test
    void theManualShowsWhatTheAlgorithmsDo() throws IOException {
        add(
                "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 900 %d' font-family='sans-serif' font-size='13'>",
                BOTTOM + 60);
        add("<title>The calls that each algorithm admits under a limit of 10 a minute</title>");
        add("<rect width='100%%' height='100%%' fill='#fff'/>");
        add("<text x='%d' y='24'>10 calls at once, then one every 6 s</text>", x(0));
        add("<text x='%d' y='24'>10 calls on each side of a minute's end</text>", x(SECOND_HALF));
        for (int second = 0; second <= 240; second += 60) {
            add("<path d='M%d %dV%d' stroke='#ddd'/>", x(second), TOP - 12, BOTTOM + 8);
            add("<text x='%d' y='%d' text-anchor='middle'>%d s</text>", x(second), BOTTOM + 24, second);
        }
        int baseline = TOP;
        for (Algorithm algorithm : Algorithm.values()) {
            baseline += ROW;
            row(algorithm, baseline);
        }
        legend();
        add("</svg>");
        Path drawn = Files.writeString(Path.of("target/algorithms.svg"), svg);

        assertThat(Path.of("../docs/images/algorithms.svg"))
                .as("the picture; if the change is meant, copy %s over it", drawn)
                .hasSameTextualContentAs(drawn);
    }

    private void row(Algorithm algorithm, int baseline) {
        Client client = new Client();
        long start = client.now();
        boolean queues = algorithm == Algorithm.LEAKY_BUCKET;
        Map<Integer, Integer> heights = new HashMap<>();
        int[] admitted = new int[2];
        for (int second : ARRIVALS) {
            client.time.advance(Duration.ofSeconds(second).minusNanos(client.now() - start));
            Decision decision = client.queue("10/min " + algorithm, 1, Duration.ofSeconds(queues ? 30 : 0));
            int shownAt = (int) Duration.ofNanos(decision.epochNanos() - start).toSeconds();
            dot(x(shownAt), baseline - 7 * heights.merge(shownAt, 1, Integer::sum) + 2, decision.allowed());
            admitted[second < SECOND_HALF ? 0 : 1] += decision.allowed() ? 1 : 0;
        }
        add("<path d='M16 %dH884' stroke='#999'/>", baseline);
        add("<text x='16' y='%d' font-weight='bold'>%s</text>", baseline - 36, algorithm);
        if (queues) {
            add("<text x='16' y='%d'>waiting up to 30 s</text>", baseline - 18);
        }
        add("<text x='%d' y='%d'>%d of 19</text>", x(40), baseline - 36, admitted[0]);
        add("<text x='%d' y='%d'>%d of 20</text>", x(200), baseline - 36, admitted[1]);
    }

    private void legend() {
        dot(x(0), BOTTOM + 44, true);
        add("<text x='%d' y='%d'>admitted, at the moment it goes ahead</text>", x(4), BOTTOM + 48);
        dot(x(110), BOTTOM + 44, false);
        add("<text x='%d' y='%d'>refused</text>", x(114), BOTTOM + 48);
    }

    private void dot(int x, int y, boolean admitted) {
        add("<circle cx='%d' cy='%d' r='3' %s/>", x, y, admitted ? "fill='#1565c0'" : "fill='#fff' stroke='#d84315'");
    }

    private static int x(int second) {
        return 150 + 3 * second;
    }

    @SuppressWarnings("AnnotateFormatMethod")
    private void add(String format, Object... values) {
        svg.append(String.format(Locale.ROOT, format, values)).append('\n');
    }
}
