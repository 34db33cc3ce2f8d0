package dev.ratelimit.sample;

import static dev.ratelimit.sample.AlertRulesTest.MONITORING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.spring.support.Programs;
import dev.ratelimit.spring.support.RedisServer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.SpringApplication;
import org.springframework.web.client.RestClient;
import org.springframework.web.client.RestClientException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A real Prometheus scrapes the sample, which counts in a real Redis. */
class DashboardTest {

    private final JsonNode dashboard = new JsonMapper().readTree(MONITORING.resolve("dashboard.json"));
    private final int samplePort = RedisServer.freePort();
    private final int prometheusPort = RedisServer.freePort();
    private final RestClient sample = RestClient.create("http://127.0.0.1:" + samplePort);
    private final RestClient prometheus = RestClient.create("http://127.0.0.1:" + prometheusPort);

    @Test
    void everyQueryOfTheDashboardAndEverySeriesOfTheAlertsHasData(@TempDir Path folder) throws IOException {
        List<JsonNode> targets = dashboard.findParents("expr");
        List<JsonNode> variables = dashboard.findParents("allValue");
        List<String> alertSeries =
                matches("ratelimit_\\w+(\\{.*?})?", Files.readString(MONITORING.resolve("alerts.yml")));
        assertThat(List.of(targets, variables, alertSeries)).noneMatch(List::isEmpty);

        try (var scraper = startPrometheus(folder);
                var redis = RedisServer.start();
                var app = SpringApplication.run(
                        BookshopApplication.class,
                        "--spring.profiles.active=redis",
                        "--server.port=" + samplePort,
                        "--ratelimit.redis.timeout=30s",
                        "--" + redis.property())) {
            await().atMost(Duration.ofSeconds(60))
                    .ignoreExceptionsInstanceOf(RestClientException.class)
                    .untilAsserted(() -> {
                        useTheShop();
                        for (JsonNode target : targets) {
                            String legend = target.path("legendFormat").asString();
                            assertData(target.path("expr").asString(), matches("(?<=\\{\\{)\\w+", legend));
                        }
                    });
            for (JsonNode variable : variables) {
                String[] parts = variable.path("query").asString().split("label_values\\(|, (?=\\w+\\)$)|\\)$", -1);
                assertData(parts[1], List.of(parts[2]));
            }
            alertSeries.forEach(series -> assertData(series, List.of("job", "instance")));
        }
    }

    private Command startPrometheus(Path folder) throws IOException {
        Files.writeString(
                folder.resolve("prometheus.yml"), """
                global: { scrape_interval: 500ms }
                rule_files: ['%s']
                scrape_configs:
                  - job_name: bookshop
                    metrics_path: /actuator/prometheus
                    static_configs: [{ targets: ['127.0.0.1:%d'] }]
                """.formatted(MONITORING.resolve("alerts.yml"), samplePort));
        return new Command(
                folder,
                Programs.require("prometheus"),
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
                "--web.listen-address=127.0.0.1:" + prometheusPort);
    }

    /** Gets some requests admitted, some refused and some queued. */
    private void useTheShop() {
        for (String path : List.of("/api/quote?ids=1,2,3,4,5,1,2,3,4,5,1", "/warehouse/stock/1")) {
            for (int i = 0; i < 2; i++) {
                assertThat(sample.get()
                                .uri(path)
                                .<Integer>exchange((request, response) ->
                                        response.getStatusCode().value()))
                        .isIn(200, 429);
            }
        }
    }

    /** Runs a query with its variables as Grafana would fill them in, and expects a number and these labels. */
    private void assertData(String query, List<String> labels) {
        String filled =
                query.replace("$job", "bookshop").replace("$policy", ".+").replace("$__rate_interval", "1m");
        JsonNode series = prometheus
                .get()
                .uri("/api/v1/query?query={query}", filled)
                .retrieve()
                .requiredBody(JsonNode.class)
                .at("/data/result");

        assertThat(series.values()).as(filled).anySatisfy(one -> {
            assertThat(one.at("/value/1").asString()).isNotEqualTo("NaN");
            assertThat(labels).allMatch(one.path("metric")::has);
        });
    }

    private static List<String> matches(String pattern, String text) {
        return Pattern.compile(pattern)
                .matcher(text)
                .results()
                .map(MatchResult::group)
                .toList();
    }
}
