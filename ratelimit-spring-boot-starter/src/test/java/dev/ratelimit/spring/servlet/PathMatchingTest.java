package dev.ratelimit.spring.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.RawResponse;
import dev.ratelimit.spring.support.TestApp.Server;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.boot.web.servlet.ServletRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.filter.UrlHandlerFilter;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.config.annotation.CorsRegistry;
import org.springframework.web.servlet.config.annotation.PathMatchConfigurer;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;
import org.springframework.web.servlet.function.RouterFunction;
import org.springframework.web.servlet.function.RouterFunctions;
import org.springframework.web.servlet.function.ServerResponse;
import org.springframework.web.util.pattern.PathPatternParser;

@ParameterizedClass
@EnumSource(Server.class)
class PathMatchingTest {

    private static final AtomicInteger runs = new AtomicInteger();
    private static final String PASSED = "passed the limiter";
    private static TestApp app;

    @Parameter
    Server server;

    @RestController
    static class Handlers {
        @RequestMapping({
            "/login",
            "/report",
            "/items/{id}",
            "/files/{owner}/**",
            "/pair/{a}/{b}",
            "/docs/**",
            "/my files"
        })
        String run() {
            return "run " + runs.incrementAndGet();
        }

        @GetMapping("/once/async")
        Callable<String> async() {
            return () -> "done";
        }

        @GetMapping("/once/forward")
        ModelAndView forward() {
            return new ModelAndView("forward:/once/named");
        }

        @GetMapping("/once/error")
        void error(HttpServletResponse response) throws IOException {
            response.sendError(418);
        }

        @GetMapping("/once/named")
        @RateLimited(policy = "once")
        String named() {
            return "done";
        }

        @GetMapping("/shortcut")
        ModelAndView shortcut() {
            return new ModelAndView("forward:/login");
        }

        @Bean
        RouterFunction<ServerResponse> functional() {
            return RouterFunctions.route()
                    .POST("/order", request -> ServerResponse.ok().body(run()))
                    .build();
        }

        @Bean
        ServletRegistrationBean<HttpServlet> legacy() {
            HttpServlet servlet = new HttpServlet() {
                @Override
                protected void service(HttpServletRequest request, HttpServletResponse response) {
                    if ("/export".equals(request.getPathInfo())) {
                        runs.incrementAndGet();
                    }
                }
            };
            return new ServletRegistrationBean<>(servlet, "/legacy/*");
        }

        /** Only for Spring MVC, as it fails on some spellings of a plain servlet's path. */
        @Bean
        FilterRegistrationBean<UrlHandlerFilter> trailingSlashes() {
            var filter =
                    new FilterRegistrationBean<>(UrlHandlerFilter.trailingSlashHandler("/shop/login", "/shop/pair/**")
                            .wrapRequest()
                            .build());
            filter.addServletNames("dispatcherServlet");
            return filter;
        }
    }

    static class MvcSettings implements WebMvcConfigurer {
        @Override
        public void configurePathMatch(PathMatchConfigurer configurer) {
            PathPatternParser parser = new PathPatternParser();
            parser.setCaseSensitive(false);
            configurer.setPatternParser(parser);
        }

        @Override
        public void addCorsMappings(CorsRegistry registry) {
            registry.addMapping("/login").allowedOrigins("https://app.example");
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Server server) {
        app = TestApp.startBare(
                server,
                List.of(
                        Handlers.class,
                        MvcSettings.class,
                        Failures.class,
                        AfterTheLimiter.class,
                        TestApp.StoppedClock.class),
                "server.servlet.context-path=/shop",
                "ratelimit.policies.single.paths=/login, GET /report, /items/{id}, POST /order, /legacy/export, /pair/*/*, /docs/**, /my%20files",
                "ratelimit.policies.single.exclude=/docs/public/**, POST /docs/open/",
                "ratelimit.policies.single.limit=1/min",
                "ratelimit.policies.files.paths=/files/{owner}/**, /owners/{owner}",
                "ratelimit.policies.files.key=path:owner",
                "ratelimit.policies.files.limit=1/min",
                "ratelimit.policies.once.paths=/once/**, /error",
                "ratelimit.policies.once.limit=2/min");
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    @BeforeEach
    void reset() {
        app.bean(RateLimiters.class).resetAll();
        runs.set(0);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "GET /shop/%6cogin",
                "GET /shop/login;a=b",
                "GET /shop/login/",
                "GET /shop/LOGIN",
                "GET /shop/log%C4%B0n",
                "GET /shop/login?a=%zz",
                "GET http://localhost/shop/login",
                "GET /shop/shortcut",
                "HEAD /shop/report",
                "GET /shop/my%20files",
                "post /shop/order",
                "GET /shop/pair/a/../",
                "GET /shop/legacy/export",
                "GET /shop/%6cegacy/export",
                "GET /shop/legacy;a=b/export",
                "GET /shop/legacy/x/../export",
                "GET /shop/../shop/legacy/export",
                "GET /shop/docs/public/../../legacy/export"
            })
    void aSpellingThatReachesTheHandlerIsLimited(String request) {
        app.raw(request);
        assertThat(runs).hasValue(1);

        assertThat(app.raw(request).status()).isEqualTo(429);
        assertThat(app.get("/shop/login").statusCode()).isEqualTo(429);
        assertThat(runs).hasValue(1);
    }

    @Test
    void noMangledPathReachesAnExhaustedHandlerOrBreaksTheLimiter() {
        String[] noise = {
            "/", "//", "/.", "/..", "/x/..", ";", ";a=b", ";%", "%", "%2f", "%2e", "%00", "%ff", "%25", "\\", "%u0041",
            "#", "é", "%20"
        };
        Random random = new Random(14);
        app.get("/shop/login");
        int refused = 0;
        for (int i = 0; i < 300; i++) {
            StringBuilder path = new StringBuilder(i % 2 == 0 ? "/shop/login" : "/shop/legacy/export");
            for (int changes = 1 + random.nextInt(2); changes > 0; changes--) {
                int slash = path.indexOf("/", random.nextInt(path.length()));
                path.insert(slash < 0 ? path.length() : slash, noise[random.nextInt(noise.length)]);
            }

            RawResponse response = app.raw("GET " + path);

            assertThat(runs).as("after %s", path).hasValue(1);
            assertThat(app.bean(Failures.class).fromLimiter)
                    .as("after %s", path)
                    .isEmpty();
            refused += response.status() == 429 ? 1 : 0;
        }
        assertThat(refused).isGreaterThan(20);
    }

    /** Spring MVC fails on some of these paths by itself, so a status cannot tell whose fault a 500 is. */
    @Order(Ordered.HIGHEST_PRECEDENCE)
    static class Failures implements Filter {
        final List<Exception> fromLimiter = new CopyOnWriteArrayList<>();

        @Override
        public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain) throws IOException {
            try {
                chain.doFilter(request, response);
            } catch (ServletException | RuntimeException e) {
                if (request.getAttribute(PASSED) == null) {
                    fromLimiter.add(e);
                }
                ((HttpServletResponse) response).setStatus(500);
            }
        }
    }

    @Order(0)
    static class AfterTheLimiter implements Filter {
        @Override
        public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            request.setAttribute(PASSED, true);
            chain.doFilter(request, response);
        }
    }

    @Test
    void aVariableIsOneBudgetForAllItsValues() {
        assertThat(statuses("GET /shop/items/1", "GET /shop/items/2")).containsExactly(200, 429);
    }

    @Test
    void otherMethodsAndExcludedPathsAreLeftAlone() {
        assertThat(statuses(
                        "GET /shop/docs/a",
                        "POST /shop/report",
                        "GET /shop/docs/public/a",
                        "GET /shop/docs/%70ublic/",
                        "POST /shop/docs/open/",
                        "POST /shop/docs/open",
                        "GET /shop/docs/open/"))
                .containsExactly(200, 200, 200, 200, 200, 200, 429);
    }

    @Test
    void theKeyIsTheVariableThatTheHandlerGets() {
        assertThat(statuses(
                        "GET /shop/files/ann/a",
                        "GET /shop/files/%61nn;v=2/b",
                        "GET /shop/files/ann/../bob/a",
                        "GET /shop/files/ann/../../owners/bob",
                        "GET /shop/files/bob/a"))
                .containsExactly(200, 429, 429, 429, 200);
    }

    @ParameterizedTest
    @CsvSource({"async, 200", "forward, 200", "error, 418", "named, 200"})
    void aRequestIsChargedOnceOverAllItsDispatches(String name, int status) {
        String request = "GET /shop/once/" + name;

        assertThat(statuses(request, request, request)).containsExactly(status, status, 429);
    }

    @Test
    void theApplicationsCorsRulesStayItsOwn() {
        var allowed = app.get("/shop/login", "Origin", "https://app.example");
        reset();

        assertThat(allowed.headers().allValues("Access-Control-Allow-Origin")).containsExactly("https://app.example");
        assertThat(app.get("/shop/login", "Origin", "https://other.example").statusCode())
                .isEqualTo(403);
    }

    @Test
    void preflightsAreNeitherCountedNorRefused() {
        String[] preflight = {"Origin: https://app.example", "Access-Control-Request-Method: GET"};

        assertThat(app.raw("OPTIONS /shop/login", preflight).status()).isEqualTo(200);
        assertThat(statuses("GET /shop/login", "OPTIONS /shop/login")).containsExactly(200, 429);
        assertThat(app.raw("OPTIONS /shop/login", preflight).status()).isEqualTo(200);
    }

    private static List<Integer> statuses(String... requests) {
        return Stream.of(requests).map(request -> app.raw(request).status()).toList();
    }
}
