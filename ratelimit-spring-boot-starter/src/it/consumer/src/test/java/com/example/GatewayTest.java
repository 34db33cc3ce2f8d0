package com.example;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.example.Processes.Application;
import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Runs the recipe in docs/gateway.md: two gateways on one Redis, in front of a back end that echoes its requests. */
class GatewayTest {

    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final Processes processes = new Processes();
    private static final List<Application> gateways = new ArrayList<>();
    private static final List<String> received = new CopyOnWriteArrayList<>();

    private static HttpServer backEnd;

    @BeforeAll
    static void start() throws Exception {
        backEnd = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        backEnd.createContext("/", exchange -> {
            String request = exchange.getRequestURI()
                    + new String(exchange.getRequestBody().readAllBytes(), UTF_8);
            received.add(request);
            exchange.sendResponseHeaders(request.contains("wrong") ? 401 : 200, 0);
            exchange.getResponseBody().write(request.getBytes(UTF_8));
            exchange.close();
        });
        backEnd.start();
        String page = Files.readString(Path.of(System.getProperty("docs"), "gateway.md"));
        Path recipe = Files.writeString(Processes.beside("recipe.yml"), page.split("```(yaml)?\\R")[1]);
        List<String> arguments = List.of(
                "--spring.config.location=" + recipe.toUri(),
                "--REDIS_URL=redis://127.0.0.1:" + processes.redis(),
                "--SHOP_URL=http://127.0.0.1:" + backEnd.getAddress().getPort(),
                "--server.forward-headers-strategy=native",
                "--server.request.header.forwarded.use-prefix=true",
                "--ratelimit.policies.tenants.paths=/api/tenants/{tenant}/**",
                "--ratelimit.policies.tenants.key=path:tenant",
                "--ratelimit.policies.tenants.limit=1/day",
                "--ratelimit.redis.timeout=10s");
        gateways.add(processes.application("first", arguments));
        gateways.add(processes.application("second", arguments));
        for (Application gateway : gateways) {
            gateway.awaitStart();
        }
    }

    @AfterAll
    static void stop() {
        processes.stop();
        backEnd.stop(0);
    }

    @BeforeEach
    void startOver() {
        received.clear();
    }

    @Test
    void twoInstancesAdmitExactlyTheLimitAndCountDownInTheProxiedResponses() {
        List<CompletableFuture<HttpResponse<String>>> sent = IntStream.range(0, 150)
                .mapToObj(i -> send(i, "/api/orders/7", ""))
                .toList();
        List<HttpResponse<String>> responses =
                sent.stream().map(CompletableFuture::join).toList();

        assertThat(received).hasSize(100).containsOnly("/orders/7");
        assertThat(responses)
                .filteredOn(response -> response.statusCode() == 200)
                .allMatch(response -> response.body().equals("/orders/7"))
                .flatMap(response -> response.headers().allValues("X-RateLimit-Remaining"))
                .containsExactlyInAnyOrderElementsOf(
                        IntStream.range(0, 100).mapToObj(String::valueOf).toList());
        assertThat(responses)
                .filteredOn(response -> response.statusCode() == 429)
                .hasSize(50)
                .allMatch(
                        response -> response.headers().firstValue("Retry-After").isPresent())
                .allMatch(response -> response.body().contains("\"violated-policies\":[\"orders\"]"));
    }

    @Test
    void onlyTheLoginsThatTheBackEndRejectsCountAndTheirBodiesArrive() {
        List<Integer> statuses = new ArrayList<>();
        for (String password : List.of("right", "right", "wrong", "wrong", "wrong", "right")) {
            statuses.add(
                    send(statuses.size(), "/api/login", ":" + password).join().statusCode());
        }

        assertThat(statuses).containsExactly(200, 200, 401, 401, 401, 429);
        assertThat(received).hasSize(5).containsOnly("/login:right", "/login:wrong");
    }

    @Test
    void aForwardedPrefixNeitherHidesARouteNorChoosesItsKey() {
        List<Integer> statuses = Stream.of("/report", "/report", "/api/tenants/other/report")
                .map(path -> HttpRequest.newBuilder(
                                URI.create("http://127.0.0.1:" + gateways.get(0).port() + path))
                        .header("X-Forwarded-Prefix", "/api/tenants/acme")
                        .build())
                .map(request -> CLIENT.sendAsync(request, HttpResponse.BodyHandlers.discarding())
                        .join()
                        .statusCode())
                .toList();

        assertThat(statuses).containsExactly(200, 429, 429);
        assertThat(received).containsExactly("/tenants/acme/report");
    }

    @Test
    void aRouteWithoutAPolicyIsLeftAlone() {
        HttpResponse<String> response = send(0, "/api/catalogue", "").join();

        assertThat(response.body()).isEqualTo("/catalogue");
        assertThat(response.headers().firstValue("X-RateLimit-Remaining")).isEmpty();
    }

    @Test
    void startupFindsNothingWrongWithPathsThatOnlyRoutesAnswer() throws Exception {
        assertThat(gateways.get(0).log().lines().filter(line -> line.contains(" WARN ")))
                .noneMatch(line -> line.contains("/api/"));
    }

    private static CompletableFuture<HttpResponse<String>> send(int turn, String path, String body) {
        URI uri = URI.create("http://127.0.0.1:" + gateways.get(turn % 2).port() + path);
        return CLIENT.sendAsync(
                HttpRequest.newBuilder(uri)
                        .method(body.isEmpty() ? "GET" : "POST", HttpRequest.BodyPublishers.ofString(body))
                        .build(),
                HttpResponse.BodyHandlers.ofString());
    }
}
