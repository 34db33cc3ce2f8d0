package dev.ratelimit.spring.support;

import dev.ratelimit.ManualTimeSource;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;

/** A real Boot application on a real server on loopback, made of the given classes and properties. */
public final class TestApp implements AutoCloseable {

    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final ConfigurableApplicationContext context;

    private TestApp(ConfigurableApplicationContext context) {
        this.context = context;
    }

    /** Starts an application without Spring Security, unless the classes include {@link WithSecurity}. */
    public static TestApp start(List<Class<?>> classes, String... properties) {
        List<Class<?>> sources = new ArrayList<>(classes);
        if (!sources.contains(WithSecurity.class)) {
            sources.add(WithoutSecurity.class);
        }
        return new TestApp(new SpringApplicationBuilder(sources.toArray(Class<?>[]::new))
                .properties("server.port=0", "server.address=127.0.0.1", "server.shutdown=immediate")
                .properties("spring.main.banner-mode=off", "management.health.redis.enabled=false")
                .properties(properties)
                .registerShutdownHook(false)
                .run());
    }

    public ConfigurableApplicationContext context() {
        return context;
    }

    public <T> T bean(Class<T> type) {
        return context.getBean(type);
    }

    public int port() {
        return context.getEnvironment().getRequiredProperty("local.server.port", Integer.class);
    }

    /** Starts a request, with headers as pairs of name and value. */
    public HttpRequest.Builder request(String path, String... headers) {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port() + path))
                .timeout(Duration.ofSeconds(60));
        return headers.length == 0 ? request : request.headers(headers);
    }

    public HttpResponse<String> get(String path, String... headers) {
        return send(request(path, headers));
    }

    public static HttpResponse<String> send(HttpRequest.Builder request) {
        try {
            return CLIENT.send(request.build(), HttpResponse.BodyHandlers.ofString());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        }
    }

    @Override
    public void close() {
        context.close();
    }

    /** Turns on everything that Boot finds, Spring Security included. */
    @EnableAutoConfiguration
    public static class WithSecurity {}

    @EnableAutoConfiguration(
            excludeName = {
                "org.springframework.boot.security.autoconfigure.SecurityAutoConfiguration",
                "org.springframework.boot.security.autoconfigure.UserDetailsServiceAutoConfiguration",
                "org.springframework.boot.security.autoconfigure.actuate.web.servlet.ManagementWebSecurityAutoConfiguration",
                "org.springframework.boot.security.autoconfigure.web.servlet.SecurityFilterAutoConfiguration",
                "org.springframework.boot.security.autoconfigure.web.servlet.ServletWebSecurityAutoConfiguration"
            })
    static class WithoutSecurity {}

    /** Stops the clock at the start of 2027, for the test to advance. */
    public static class StoppedClock {

        @Bean
        ManualTimeSource time() {
            return new ManualTimeSource(Instant.parse("2027-01-01T00:00:00Z"));
        }
    }
}
