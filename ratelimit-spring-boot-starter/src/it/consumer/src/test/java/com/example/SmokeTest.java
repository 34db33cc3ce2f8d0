package com.example;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.example.Processes.Application;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.jar.JarFile;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.util.ClassUtils;

/** Runs the packaged application. A full build has the actuator, Security and Redis; the other has only the starter. */
class SmokeTest {

    private static final boolean FULL = Boolean.getBoolean("full");
    private static final boolean WEBFLUX = System.getProperty("server").equals("reactor-netty");
    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final Processes processes = new Processes();

    private static Application app;
    private static int redisPort;
    private static int memcachedPort;

    @BeforeAll
    static void start() throws Exception {
        List<String> arguments = new ArrayList<>();
        if (FULL) {
            redisPort = processes.redis();
            arguments.add("--spring.data.redis.port=" + redisPort);
            arguments.add("--ratelimit.redis.timeout=5s");
            arguments.add("--ratelimit.store=redis");
        }
        if (Boolean.getBoolean("stores")) {
            arguments.addAll(policyIn("jdbc"));
            memcachedPort = processes.memcached();
        }
        if (memcachedPort != 0) {
            arguments.addAll(policyIn("memcached"));
            arguments.add("--ratelimit.memcached.servers=127.0.0.1:" + memcachedPort);
        }
        app = processes.application("consumer", arguments);
        app.awaitStart();
    }

    /** A store that fails denies, so no request passes on a count in memory. */
    private static List<String> policyIn(String store) {
        String policy = "--ratelimit.policies." + store;
        return List.of(
                policy + ".paths=/stored/" + store,
                policy + ".limit=2/hour",
                policy + ".store=" + store,
                policy + ".on-store-failure=deny",
                "--ratelimit." + store + ".timeout=5s");
    }

    @AfterAll
    static void stop() {
        processes.stop();
    }

    @Test
    void theStarterBringsNoOptionalDependencyAndNoVersionOfBoot() throws IOException {
        try (JarFile jar = new JarFile(Processes.JAR)) {
            List<String> libraries = jar.stream().map(entry -> entry.getName()).toList();
            assertThat(libraries).contains("BOOT-INF/lib/spring-boot-" + System.getProperty("boot") + ".jar");
            assertThat(libraries.stream().anyMatch(name -> name.matches(".*lib/.*(lettuce|actuator|security).*")))
                    .isEqualTo(FULL);
            assertThat(libraries).noneMatch(name -> name.contains("lib/spring-test"));
            assertThat(libraries).noneMatch(name -> name.matches(".*lib/.*(jersey|graphql|springdoc|spring-cloud).*"));
            assertThat(libraries.stream().anyMatch(name -> name.contains("lib/undertow")))
                    .isEqualTo(System.getProperty("server").equals("undertow"));
            assertThat(libraries.stream().anyMatch(name -> name.contains("lib/spring-webflux")))
                    .isEqualTo(WEBFLUX);
        }
        assertThat(app.log()).containsIgnoringCase((WEBFLUX ? "netty" : System.getProperty("server")) + " started");
        assertThat(app.log().contains("AOT-processed")).isEqualTo(Boolean.getBoolean("aot"));
    }

    @Test
    void onlyAServletApplicationHasTheServletApi() {
        assertThat(ClassUtils.isPresent("jakarta.servlet.Filter", null)).isEqualTo(!WEBFLUX);
    }

    @Test
    @EnabledIfSystemProperty(named = "aot", matches = "true")
    void theHintsNameTheRelocatedCachesThatTheApplicationHasLoaded() throws Exception {
        get("/items/1", "192.0.2.9");
        StringBuilder hints = new StringBuilder();
        try (Stream<Path> files = Files.walk(Processes.beside("classes/META-INF/native-image"))) {
            for (Path file : files.filter(Files::isRegularFile).toList()) {
                hints.append(Files.readString(file));
            }
        }

        List<String> generated = Pattern.compile("dev\\.ratelimit\\.shaded\\.caffeine\\.cache\\.[A-Z]+(?= )")
                .matcher(Files.readString(Processes.beside("consumer.classes")))
                .results()
                .map(MatchResult::group)
                .toList();

        assertThat(generated).isNotEmpty().allMatch(name -> hints.indexOf('"' + name + '"') >= 0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"jdbc", "memcached"})
    @EnabledIfSystemProperty(named = "stores", matches = "true")
    void theOtherStoresCount(String store) throws Exception {
        assumeTrue(store.equals("jdbc") || memcachedPort != 0, "Skipped, as memcached is not installed");
        List<Integer> statuses = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            statuses.add(get("/stored/" + store, "192.0.2.10").statusCode());
        }

        assertThat(statuses).containsExactly(200, 200, 429);
    }

    @Test
    void bootChoosesTheCacheManagerThatItWouldWithoutTheStarter() throws Exception {
        assertThat(get("/caches", "192.0.2.7").body())
                .isEqualTo(FULL ? "RedisCacheManager" : "ConcurrentMapCacheManager");
    }

    @Test
    void theFilterLimitsTheAddressThatTheProxySaw() throws Exception {
        assertThat(get("/items/1", "198.51.100.1, 192.0.2.1").statusCode()).isEqualTo(200);
        assertThat(get("/items/1", "198.51.100.2, 192.0.2.1").statusCode()).isEqualTo(200);

        HttpResponse<String> refused = get("/items/1", "198.51.100.3, 192.0.2.1");

        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.headers().firstValue("Retry-After")).isPresent();
        assertThat(refused.body()).contains("\"violated-policies\":[\"items\"]");
        assertThat(get("/items/1", "192.0.2.2").statusCode()).isEqualTo(200);
    }

    @Test
    void theAnnotationLimitsByItsArgument() throws Exception {
        assertThat(get("/search?shop=a", "192.0.2.3").statusCode()).isEqualTo(200);
        assertThat(get("/search?shop=a", "192.0.2.3").statusCode()).isEqualTo(200);

        HttpResponse<String> refused = get("/search?shop=a", "192.0.2.3");

        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.body()).isEqualTo("refused by Shop.search");
        assertThat(get("/search?shop=b", "192.0.2.3").statusCode()).isEqualTo(200);
    }

    @Test
    void aQueuedRequestWaitsItsTurn() throws Exception {
        long start = System.nanoTime();

        assertThat(get("/queue", "192.0.2.4").statusCode()).isEqualTo(200);
        assertThat(get("/queue", "192.0.2.4").statusCode()).isEqualTo(200);

        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofMillis(990));
    }

    @Test
    @EnabledIfSystemProperty(named = "full", matches = "true")
    void onlyWrongPasswordsCount() throws Exception {
        List<Integer> statuses = new ArrayList<>();
        for (String password : List.of("right", "wrong", "wrong", "wrong")) {
            statuses.add(send("/account", "192.0.2.5", password).statusCode());
        }

        assertThat(statuses).containsExactly(200, 401, 401, 429);
    }

    /** Tomcat 10 reads such a form as an empty one, where the other servers throw. */
    @Test
    @EnabledIfSystemProperty(named = "full", matches = "true")
    @DisabledIfSystemProperty(named = "server", matches = "reactor-netty")
    void aLoginFormThatIsCutOffDoesNotCount() throws Exception {
        HttpResponse<String> page = get("/login", "192.0.2.8");
        String session = page.headers().firstValue("Set-Cookie").orElseThrow().replaceFirst(";.*", "");
        String token = page.body().replaceFirst("(?s).*name=\"_csrf\"[^>]*value=\"([^\"]+)\".*", "$1");
        String half = "POST /login HTTP/1.1\r\nHost: localhost\r\nX-Forwarded-For: 192.0.2.8\r\nCookie: " + session
                + "\r\nX-CSRF-TOKEN: " + token + "\r\nContent-Type: application/x-www-form-urlencoded"
                + "\r\nContent-Length: 32\r\n\r\nusername=customer&pass";
        for (int i = 0; i < 3; i++) {
            try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), app.port())) {
                socket.getOutputStream().write(half.getBytes(UTF_8));
                socket.shutdownOutput();
                assertThat(new String(socket.getInputStream().readAllBytes(), UTF_8))
                        .doesNotContain(" 403 ");
            }
        }

        assertThat(get("/account", "192.0.2.8").statusCode()).isEqualTo(200);
    }

    @Test
    @EnabledIfSystemProperty(named = "full", matches = "true")
    void usageIsInRedisAndShowsInTheActuator() throws Exception {
        for (int i = 0; i < 3; i++) {
            get("/items/1", "192.0.2.6");
        }

        Process keys = new ProcessBuilder("redis-cli", "-p", "" + redisPort, "--scan").start();
        assertThat(new String(keys.getInputStream().readAllBytes(), UTF_8)).contains("ratelimit:consumer", "items");
        assertThat(get("/actuator/metrics/ratelimit.requests?tag=policy:items&tag=outcome:rejected", "192.0.2.6")
                        .body())
                .containsPattern("\"value\":[1-9]");
        assertThat(get("/actuator/ratelimits/items", "192.0.2.6").body()).contains("topRejected", "192.0.2.6");
        assertThat(get("/actuator/ratelimits/items?key=192.0.2.6", "192.0.2.6").body())
                .contains("\"remaining\":0");
    }

    private static HttpResponse<String> get(String path, String forwardedFor) throws Exception {
        return send(path, forwardedFor, "right");
    }

    private static HttpResponse<String> send(String path, String forwardedFor, String password) throws Exception {
        String credentials = Base64.getEncoder().encodeToString(("customer:" + password).getBytes(UTF_8));
        return CLIENT.send(
                HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + app.port() + path))
                        .header("X-Forwarded-For", forwardedFor)
                        .header("X-Requested-With", "XMLHttpRequest")
                        .header("Authorization", "Basic " + credentials)
                        .build(),
                HttpResponse.BodyHandlers.ofString());
    }
}
