package dev.ratelimit.benchmark;

import dev.ratelimit.spring.RateLimited;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.openjdk.jmh.util.ListStatistics;
import org.springframework.context.annotation.Import;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** Requests per second through a real Tomcat, under wrk on loopback. The routes take turns, so that drift is shared. */
final class HttpLoad {

    static final List<String> ROUTES = List.of(
            "open",
            "headers-alone",
            "filter",
            "filter-no-headers",
            "annotation",
            "filter-429",
            "annotation-429",
            "expression-429");

    static final List<String> ADMITTED = List.of("open", "headers-alone", "filter", "annotation");

    private static final Pattern RATE = Pattern.compile("Requests/sec:\\s+([\\d.]+)");

    private HttpLoad() {}

    public record Item(long id, String name) {}

    /** Apart from the annotated routes, so that the unlimited one passes no proxy. */
    @RestController
    static class Plain {

        @GetMapping({"/open", "/filter", "/filter-no-headers", "/filter-429"})
        Item item() {
            return new Item(42, "kettle");
        }

        /** The floor for a limited route: it decides nothing, and sends constant quota headers. */
        @GetMapping("/headers-alone")
        Item withHeaders(HttpServletResponse response) {
            response.setHeader("RateLimit-Policy", "\"ample\";q=1000000000;w=1");
            response.setHeader("RateLimit", "\"ample\";a=999999999;w=1");
            response.setHeader("X-RateLimit-Limit", "1000000000");
            response.setHeader("X-RateLimit-Remaining", "999999999");
            response.setHeader("X-RateLimit-Reset", "1798761660");
            return item();
        }
    }

    @RestController
    @Import(Plain.class)
    static class Routes {

        @GetMapping("/annotation")
        @RateLimited(Plan.AMPLE)
        Item admitted() {
            return new Item(42, "kettle");
        }

        @GetMapping("/annotation-429")
        @RateLimited("1/day")
        Item refused() {
            return new Item(42, "kettle");
        }

        /** Its key is an argument, so it cannot be refused before the call. */
        @GetMapping("/expression-429")
        @RateLimited(value = "1/day", key = "#p0")
        Item refusedInTheCall(@RequestParam(name = "tenant", defaultValue = "acme") String tenant) {
            return new Item(42, "kettle");
        }
    }

    static String[] properties(String other) {
        String[] others = {"server.tomcat.max-keep-alive-requests=-1", other};
        others = Apps.policy("spent", "paths=/filter-429;limit=1/day", others);
        others = Apps.policy("quiet", "paths=/filter-no-headers;headers=none;limit=" + Plan.AMPLE, others);
        return Apps.policy("ample", "paths=/filter;limit=" + Plan.AMPLE, others);
    }

    public static void main(String[] arguments) {
        var app = Apps.start(List.of(Routes.class), properties("ratelimit.enabled=true"));
        System.out.println(app.getEnvironment().getProperty("local.server.port"));
    }

    static Map<String, ListStatistics> measure(int forks, List<String> routes)
            throws IOException, InterruptedException {
        Map<String, ListStatistics> rates = new LinkedHashMap<>();
        for (int fork = 0; fork < forks; fork++) {
            Process server = Children.start(Children.java(HttpLoad.class));
            try {
                String port = server.inputReader(StandardCharsets.UTF_8).readLine();
                // However many routes there are, the server warms up for 24 seconds and is measured for 40.
                for (int round = -24 / routes.size(); round < 40 / routes.size(); round++) {
                    for (String route : routes) {
                        double rate = wrk(port, route);
                        if (round >= 0) {
                            rates.computeIfAbsent(route, unused -> new ListStatistics())
                                    .addValue(rate);
                        }
                    }
                }
            } finally {
                server.destroy();
                server.waitFor();
            }
        }
        return rates;
    }

    private static double wrk(String port, String route) throws IOException, InterruptedException {
        String report =
                Children.output(List.of("wrk", "-t1", "-c16", "-d1s", "http://127.0.0.1:" + port + "/" + route));
        Matcher rate = RATE.matcher(report);
        if (!rate.find() || report.contains("Non-2xx") != route.endsWith("429") || report.contains("Socket errors")) {
            throw new IOException("Unexpected responses from /" + route + ": " + report);
        }
        return Double.parseDouble(rate.group(1));
    }
}
