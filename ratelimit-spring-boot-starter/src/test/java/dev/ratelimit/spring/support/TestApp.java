package dev.ratelimit.spring.support;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.autoconfigure.RateLimitAutoConfiguration;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jetty.autoconfigure.servlet.JettyServletWebServerAutoConfiguration;
import org.springframework.boot.jetty.servlet.JettyServletWebServerFactory;
import org.springframework.boot.reactor.netty.autoconfigure.NettyReactiveWebServerAutoConfiguration;
import org.springframework.boot.tomcat.autoconfigure.servlet.TomcatServletWebServerAutoConfiguration;
import org.springframework.boot.tomcat.servlet.TomcatServletWebServerFactory;
import org.springframework.boot.webflux.autoconfigure.HttpHandlerAutoConfiguration;
import org.springframework.boot.webflux.autoconfigure.WebFluxAutoConfiguration;
import org.springframework.boot.webflux.autoconfigure.error.ErrorWebFluxAutoConfiguration;
import org.springframework.boot.webmvc.autoconfigure.DispatcherServletAutoConfiguration;
import org.springframework.boot.webmvc.autoconfigure.WebMvcAutoConfiguration;
import org.springframework.boot.webmvc.autoconfigure.error.ErrorMvcAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;
import org.springframework.http.client.ReactorResourceFactory;
import reactor.netty.resources.LoopResources;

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
        return run(sources, properties);
    }

    /** Starts just a server, Spring MVC and the limiter, which is several times quicker. */
    public static TestApp startBare(Server server, List<Class<?>> classes, String... properties) {
        List<Class<?>> sources = new ArrayList<>(classes);
        sources.add(server == Server.TOMCAT ? BareTomcat.class : BareJetty.class);
        sources.add(BareMvc.class);
        return run(sources, properties);
    }

    /** Starts an application as {@link #start(List, String...)} does, on Tomcat or on Reactor Netty. */
    public static TestApp start(Stack stack, List<Class<?>> classes, String... properties) {
        if (stack == Stack.SERVLET) {
            return start(classes, properties);
        }
        List<Class<?>> sources = new ArrayList<>(classes);
        sources.add(OnNetty.class);
        return start(sources, reactive(properties));
    }

    /** Starts just a server, its web framework and the limiter. */
    public static TestApp startBare(Stack stack, List<Class<?>> classes, String... properties) {
        if (stack == Stack.SERVLET) {
            return startBare(Server.TOMCAT, classes, properties);
        }
        List<Class<?>> sources = new ArrayList<>(classes);
        sources.add(BareWebFlux.class);
        return run(sources, reactive(properties));
    }

    private static String[] reactive(String... properties) {
        return Stream.concat(Stream.of(properties), Stream.of("spring.main.web-application-type=reactive"))
                .toArray(String[]::new);
    }

    private static TestApp run(List<Class<?>> sources, String... properties) {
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

    /** Sends a request line such as {@code GET /a} and header lines byte for byte, which an HTTP client would not. */
    public RawResponse raw(String methodAndTarget, String... headerLines) {
        StringBuilder request = new StringBuilder(methodAndTarget + " HTTP/1.0\r\nHost: localhost\r\n");
        for (String line : headerLines) {
            request.append(line).append("\r\n");
        }
        return RawResponse.of(exchange(request + "\r\n"));
    }

    /** Sends text over one connection, and returns all that comes back until the server closes it. */
    public String exchange(String requests) {
        try (Socket socket = new Socket(InetAddress.getByAddress(new byte[] {127, 0, 0, 1}), port())) {
            return exchange(socket, requests);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static String exchange(Socket socket, String requests) throws IOException {
        socket.setSoTimeout(60_000);
        socket.getOutputStream().write(requests.getBytes(StandardCharsets.ISO_8859_1));
        return new String(socket.getInputStream().readAllBytes(), StandardCharsets.ISO_8859_1);
    }

    public record RawResponse(int status, String body) {

        public static RawResponse of(String text) {
            return new RawResponse(
                    Integer.parseInt(text.substring(9, 12)), text.substring(text.indexOf("\r\n\r\n") + 4));
        }
    }

    @Override
    public void close() {
        context.close();
    }

    public enum Stack {
        SERVLET,
        WEBFLUX;

        /** Returns the one of two things that is for this stack. */
        public <T> T choose(T servlet, T webFlux) {
            return this == SERVLET ? servlet : webFlux;
        }
    }

    public enum Server {
        TOMCAT,
        JETTY;

        /** Returns the class that chooses this server. */
        public Class<?> configuration() {
            return this == TOMCAT ? OnTomcat.class : OnJetty.class;
        }
    }

    static class OnTomcat {
        @Bean
        TomcatServletWebServerFactory server() {
            return new TomcatServletWebServerFactory();
        }
    }

    static class OnJetty {
        @Bean
        JettyServletWebServerFactory server() {
            return new JettyServletWebServerFactory();
        }
    }

    @ImportAutoConfiguration(TomcatServletWebServerAutoConfiguration.class)
    static class BareTomcat {}

    @ImportAutoConfiguration(JettyServletWebServerAutoConfiguration.class)
    static class BareJetty {}

    @ImportAutoConfiguration({
        DispatcherServletAutoConfiguration.class,
        WebMvcAutoConfiguration.class,
        ErrorMvcAutoConfiguration.class,
        RateLimitAutoConfiguration.class
    })
    static class BareMvc {}

    @ImportAutoConfiguration({
        NettyReactiveWebServerAutoConfiguration.class,
        HttpHandlerAutoConfiguration.class,
        WebFluxAutoConfiguration.class,
        ErrorWebFluxAutoConfiguration.class,
        RateLimitAutoConfiguration.class
    })
    @Import(OwnEventLoops.class)
    static class BareWebFlux {}

    /** With Netty's global ones, closing one application would stop the servers of all others. */
    static class OwnEventLoops {
        @Bean
        ReactorResourceFactory eventLoops(Environment environment) {
            int count = environment.getProperty("test.event-loops", Integer.class, 4);
            ReactorResourceFactory resources = new ReactorResourceFactory();
            resources.setUseGlobalResources(false);
            resources.setLoopResourcesSupplier(() -> LoopResources.create("event-loop", count, true));
            resources.setShutdownQuietPeriod(Duration.ZERO);
            return resources;
        }
    }

    @EnableAutoConfiguration(
            excludeName = {
                "org.springframework.boot.tomcat.autoconfigure.reactive.TomcatReactiveWebServerAutoConfiguration",
                "org.springframework.boot.tomcat.autoconfigure.actuate.web.server.TomcatReactiveManagementContextAutoConfiguration",
                "org.springframework.boot.jetty.autoconfigure.reactive.JettyReactiveWebServerAutoConfiguration",
                "org.springframework.boot.jetty.autoconfigure.actuate.web.server.JettyReactiveManagementContextAutoConfiguration"
            })
    @Import(OwnEventLoops.class)
    static class OnNetty {}

    /** Turns on everything that Boot finds, Spring Security included, but for a database. */
    @EnableAutoConfiguration(exclude = DataSourceAutoConfiguration.class)
    public static class WithSecurity {}

    @EnableAutoConfiguration(
            exclude = DataSourceAutoConfiguration.class,
            excludeName = {
                "org.springframework.boot.security.autoconfigure.SecurityAutoConfiguration",
                "org.springframework.boot.security.autoconfigure.ReactiveUserDetailsServiceAutoConfiguration",
                "org.springframework.boot.security.autoconfigure.actuate.web.reactive.ReactiveManagementWebSecurityAutoConfiguration",
                "org.springframework.boot.security.autoconfigure.web.reactive.ReactiveWebSecurityAutoConfiguration",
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
