package dev.ratelimit.spring.stacks;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.Chromium;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.openqa.selenium.chrome.ChromeDriver;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.core.annotation.Order;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.security.web.server.util.matcher.ServerWebExchangeMatchers;
import org.springframework.web.bind.annotation.CrossOrigin;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.cors.CorsConfiguration;
import org.springframework.web.cors.UrlBasedCorsConfigurationSource;
import org.springframework.web.cors.reactive.CorsWebFilter;
import org.springframework.web.filter.CorsFilter;
import org.springframework.web.reactive.config.WebFluxConfigurer;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import org.springframework.web.servlet.config.annotation.CorsRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;
import reactor.core.publisher.Mono;

/** Paths are /{where CORS is set}/{what limits the request}. Pages on 127.0.0.1 are allowed, at any port. */
@ParameterizedClass
@EnumSource(Stack.class)
class CorsTest {

    private static final String ALLOWED = "http://127.0.0.1:[*]";
    private static final String PAGE = "http://127.0.0.1:1234";

    /** The header of its own makes the browser send a preflight first. */
    private static final String FETCH = """
            const [url, done] = arguments;
            fetch(url, {headers: {'X-Page': '1'}, cache: 'no-store'}).then(
                async r => done([r.status, r.headers.get('Retry-After'), r.headers.get('X-RateLimit-Remaining'),
                    r.headers.has('RateLimit'), (await r.text()).includes('quota-exceeded')].join(' ')),
                () => done('unreadable'));
            """;

    private static TestApp app;

    @Parameter
    Stack stack;

    @RestController
    static class Handlers {

        @GetMapping({"/mvc/*", "/security/*", "/filter/*"})
        void byPath() {}

        @GetMapping({"/mvc/annotation", "/security/annotation", "/filter/annotation"})
        @RateLimited("1/min")
        void byAnnotation() {}

        @GetMapping("/handler/*")
        @CrossOrigin(originPatterns = ALLOWED, exposedHeaders = "X-Own")
        void crossOriginByPath() {}

        @GetMapping("/handler/annotation")
        @CrossOrigin(originPatterns = ALLOWED, exposedHeaders = "X-Own")
        @RateLimited("1/min")
        void crossOriginByAnnotation() {}
    }

    static class Cors implements WebMvcConfigurer {

        @Override
        public void addCorsMappings(CorsRegistry registry) {
            registry.addMapping("/mvc/**").allowedOriginPatterns(ALLOWED).exposedHeaders("X-Own");
        }

        private static UrlBasedCorsConfigurationSource under(String path) {
            var source = new UrlBasedCorsConfigurationSource();
            source.registerCorsConfiguration(path, allowed());
            return source;
        }

        @Bean
        FilterRegistrationBean<CorsFilter> ownCorsFilter() {
            var registration = new FilterRegistrationBean<>(new CorsFilter(under("/filter/**")));
            registration.addUrlPatterns("/filter/*");
            return registration;
        }

        @Bean
        @Order(1)
        SecurityFilterChain withCors(HttpSecurity http) throws Exception {
            return http.securityMatcher("/security/**")
                    .cors(cors -> cors.configurationSource(under("/security/**")))
                    .build();
        }

        @Bean
        SecurityFilterChain withoutCors(HttpSecurity http) throws Exception {
            return http.build();
        }
    }

    private static CorsConfiguration allowed() {
        CorsConfiguration configuration = new CorsConfiguration();
        configuration.addAllowedOriginPattern(ALLOWED);
        configuration.addAllowedHeader("*");
        configuration.addExposedHeader("X-Own");
        return configuration;
    }

    static class WebFluxCors implements WebFluxConfigurer {
        @Override
        public void addCorsMappings(org.springframework.web.reactive.config.CorsRegistry registry) {
            registry.addMapping("/mvc/**").allowedOriginPatterns(ALLOWED).exposedHeaders("X-Own");
        }

        @Bean
        WebFilter ownCorsFilter() {
            return new CorsWebFilter(exchange -> allowed()) {
                @Override
                public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
                    return exchange.getRequest().getPath().value().startsWith("/filter/")
                            ? super.filter(exchange, chain)
                            : chain.filter(exchange);
                }
            };
        }

        @Bean
        @Order(1)
        SecurityWebFilterChain withCors(ServerHttpSecurity http) {
            return http.securityMatcher(ServerWebExchangeMatchers.pathMatchers("/security/**"))
                    .cors(cors -> cors.configurationSource(exchange -> allowed()))
                    .build();
        }

        @Bean
        SecurityWebFilterChain withoutCors(ServerHttpSecurity http) {
            return http.build();
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Stack stack) {
        app = TestApp.start(
                stack,
                List.of(
                        Handlers.class,
                        stack.choose(Cors.class, WebFluxCors.class),
                        TestApp.WithSecurity.class,
                        TestApp.StoppedClock.class),
                "ratelimit.policies.early.paths=/*/before-security",
                "ratelimit.policies.early.key=ip",
                "ratelimit.policies.early.limit=1/min",
                "ratelimit.policies.late.paths=/*/after-security",
                "ratelimit.policies.late.limit=1/min",
                "ratelimit.policies.shadow.paths=/*/shadow",
                "ratelimit.policies.shadow.limit=1/min",
                "ratelimit.policies.shadow.mode=shadow");
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    @BeforeEach
    void forget() {
        app.bean(RateLimiters.class).resetAll();
    }

    static List<String> paths() {
        return Stream.of("/mvc/", "/handler/", "/security/", "/filter/")
                .flatMap(cors -> Stream.of("before-security", "after-security", "annotation")
                        .map(cors::concat))
                .toList();
    }

    @Test
    void aPageOfAnAllowedOriginReadsTheQuotaAndTheRefusalAndAnotherPageReadsNothing() throws IOException {
        ChromeDriver browser = Chromium.start();
        HttpServer pages = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        try {
            pages.createContext("/", exchange -> {
                exchange.getResponseHeaders().set("Content-Type", "text/html");
                exchange.sendResponseHeaders(200, -1);
                exchange.close();
            });
            pages.start();
            browser.get("http://127.0.0.1:" + pages.getAddress().getPort() + "/");
            for (String path : paths()) {
                forget();
                assertThat(fetch(browser, path)).as(path).isEqualTo("200  0 true false");
                assertThat(fetch(browser, path)).as(path).isEqualTo("429 60 0 true true");
            }
            browser.get("http://localhost:" + pages.getAddress().getPort() + "/");
            assertThat(paths()).map(path -> fetch(browser, path)).containsOnly("unreadable");
        } finally {
            pages.stop(0);
            browser.quit();
        }
    }

    private static Object fetch(ChromeDriver browser, String path) {
        return browser.executeAsyncScript(FETCH, "http://127.0.0.1:" + app.port() + path);
    }

    @ParameterizedTest
    @MethodSource("paths")
    void theApplicationsOwnCorsHeadersAreKeptAndAppearOnce(String path) {
        for (int status : List.of(200, 429)) {
            var response = app.get(path, "Origin", PAGE);

            assertThat(response.statusCode()).isEqualTo(status);
            assertThat(response.headers().allValues("Access-Control-Allow-Origin"))
                    .containsExactly(PAGE);
            assertThat(response.headers().allValues("Access-Control-Expose-Headers"))
                    .singleElement()
                    .asString()
                    .containsOnlyOnce("X-Own")
                    .containsOnlyOnce("X-RateLimit-Reset");
            assertThat(String.join(",", response.headers().allValues("Vary"))).containsOnlyOnce("Origin");
        }
    }

    @ParameterizedTest
    @MethodSource("paths")
    void anOriginThatIsNotAllowedGetsNoCorsHeader(String path) {
        app.get(path);

        var response = app.get(path, "Origin", "http://other.example");

        assertThat(response.statusCode()).isIn(403, 429);
        assertThat(response.headers().map().keySet()).noneMatch(name -> name.matches("(?i)access-control.*"));
    }

    @Test
    void aShadowPolicyExposesNothing() {
        assertThat(app.get("/mvc/shadow", "Origin", PAGE).headers().allValues("Access-Control-Expose-Headers"))
                .containsExactly("X-Own");
    }
}
