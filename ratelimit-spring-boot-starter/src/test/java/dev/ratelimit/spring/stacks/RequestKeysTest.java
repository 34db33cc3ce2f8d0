package dev.ratelimit.spring.stacks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.reactive.ReactiveKeyResolver;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import dev.ratelimit.spring.web.KeyResolver;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.io.IOException;
import java.net.http.HttpRequest;
import java.security.Principal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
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
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.WebFilter;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

@ParameterizedClass
@EnumSource(Stack.class)
class RequestKeysTest {

    private static final String FROM = "X-Forwarded-For: ";
    private static final String FORM = "application/x-www-form-urlencoded";
    private static final List<String> KEYS = List.of(
            "user",
            "ip",
            "global",
            "route",
            "header:X-A",
            "param:name",
            "path:id",
            "bean:tenant",
            "header:X-A, header:X-B",
            "route, ip",
            "param:name, path:id, user");
    private static TestApp app;

    @Parameter
    Stack stack;

    @RestController
    static class Handlers {
        @RequestMapping({"/key/**", "/both"})
        String any() {
            return "ok";
        }

        @GetMapping("/annotated/{id}")
        @RateLimited(name = "annotated", value = "1/min", key = "route, path:id, header:X-A")
        String annotated() {
            return "ok";
        }
    }

    @RestController
    @Import(SignIn.class)
    static class InServlet {
        @PostMapping("/key/5/raw")
        byte[] echo(HttpServletRequest request) throws IOException {
            return request.getInputStream().readAllBytes();
        }

        @Bean
        KeyResolver tenant() {
            return request -> request.getHeader("X-Tenant").substring(1);
        }
    }

    @RestController
    static class InWebFlux {
        @PostMapping("/key/5/raw")
        Flux<DataBuffer> echo(ServerHttpRequest request) {
            return request.getBody();
        }

        @Bean
        ReactiveKeyResolver tenant() {
            return exchange -> Mono.delay(Duration.ofMillis(1))
                    .map(later -> exchange.getRequest()
                            .getHeaders()
                            .getFirst("X-Tenant")
                            .substring(1));
        }

        @Bean
        WebFilter signIn() {
            return (exchange, chain) -> {
                String name = exchange.getRequest().getHeaders().getFirst("X-User");
                return chain.filter(
                        name == null
                                ? exchange
                                : exchange.mutate()
                                        .principal(Mono.just(() -> name))
                                        .build());
            };
        }
    }

    /** Stands in for a container that authenticates. */
    @Order(Ordered.HIGHEST_PRECEDENCE)
    static class SignIn implements Filter {
        @Override
        public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            chain.doFilter(
                    new HttpServletRequestWrapper((HttpServletRequest) request) {
                        @Override
                        public Principal getUserPrincipal() {
                            String name = getHeader("X-User");
                            return name == null ? null : () -> name;
                        }
                    },
                    response);
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Stack stack) {
        List<String> properties = new ArrayList<>(List.of(
                "ratelimit.trusted-proxies=127.0.0.1",
                "ratelimit.policies.everyone.paths=/both",
                "ratelimit.policies.everyone.key=global",
                "ratelimit.policies.everyone.limit=3/min",
                "ratelimit.policies.person.paths=/both",
                "ratelimit.policies.person.limit=1/min"));
        for (int i = 0; i < KEYS.size(); i++) {
            String policy = "ratelimit.policies.key" + i;
            properties.add(policy + ".paths=/key/" + i + "/{id}, POST /key/" + i + "/{id}/more");
            properties.add(policy + ".key=" + KEYS.get(i));
            properties.add(policy + ".limit=1/min");
        }
        app = TestApp.startBare(
                stack,
                List.of(Handlers.class, stack.choose(InServlet.class, InWebFlux.class), TestApp.StoppedClock.class),
                properties.toArray(String[]::new));
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    @BeforeEach
    void reset() {
        app.bean(RateLimiters.class).resetAll();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '!', textBlock = """
            user                      ! 7                ! X-User: Ann     ! Ann
            user                      ! 7                ! X-Other: 1      ! ip=203.0.113.7
            ip                        ! 7                ! X-User: Ann     ! 203.0.113.7
            global                    ! 7                ! X-User: Ann     ! global
            route                     ! 7                ! X-User: Ann     ! /key/3/{id}
            header:X-A                ! 7                ! x-a: Secret     ! Secret
            header:X-A                ! 7                ! X-A:            ! ip=203.0.113.7
            header:X-A                ! 7                ! X-A: ip=1.2.3.4 ! \\ip=1.2.3.4
            param:name                ! 7?name=+ANN%09   ! X-Other: 1      ! ann
            param:name                ! 7?name=adm%C4%B0n ! X-Other: 1     ! admin
            param:name                ! 7?name=%20       ! X-Other: 1      ! ip=203.0.113.7
            param:name                ! 7?name=%zz       ! X-Other: 1      ! ip=203.0.113.7
            path:id                   ! %41b;v=1         ! X-Other: 1      ! Ab
            bean:tenant               ! 7                ! X-Tenant: @acme ! acme
            bean:tenant               ! 7                ! X-Other: 1      ! ip=203.0.113.7
            header:X-A, header:X-B    ! 7                ! X-B: a|b        ! ip=203.0.113.7|a\\|b
            route, ip                 ! 7                ! X-Other: 1      ! /key/9/{id}|203.0.113.7
            param:name, path:id, user ! 7?name=Bob       ! X-User: Ann     ! bob|7|Ann
            """)
    void aRequestSpendsFromTheKeyThatCodeWouldName(String parts, String rest, String header, String key) {
        assumeFalse(stack == Stack.WEBFLUX && rest.contains("%zz"), "WebFlux answers such a URL with a 400");
        int index = KEYS.indexOf(parts);
        String request = "GET /key/" + index + "/" + rest;

        app.raw(request, header, FROM + "203.0.113.7");

        assertThat(app.bean(RateLimiters.class)
                        .policy("key" + index)
                        .decide(key, 0)
                        .remaining())
                .isZero();
        assertThat(app.raw(request, header, FROM + "203.0.113.7").status()).isEqualTo(429);
    }

    @Test
    void callersWithoutTheHeaderAreLimitedPerAddressWhichNoValueCanName() {
        for (String pose : List.of("ip=203.0.113.7", "203.0.113.7", "\\ip=203.0.113.7")) {
            assertThat(app.raw("GET /key/4/a", "X-A: " + pose).status()).isEqualTo(200);
        }

        assertThat(app.raw("GET /key/4/a", FROM + "203.0.113.7").status()).isEqualTo(200);
        assertThat(app.raw("GET /key/4/a", FROM + "203.0.113.7").status()).isEqualTo(429);
        assertThat(app.raw("GET /key/4/a", FROM + "203.0.113.8").status()).isEqualTo(200);
    }

    @Test
    void partsDoNotRunTogether() {
        for (String parts : List.of("a,bc", "ab,c", "a|b,c", "a,b|c", "a\\,|c", "a\\|,c")) {
            String[] values = parts.split(",", 2);
            assertThat(app.raw("GET /key/8/a", "X-A: " + values[0], "X-B: " + values[1])
                            .status())
                    .isEqualTo(200);
        }
    }

    @Test
    void aRouteIsThePatternAndNotTheUrl() {
        assertThat(app.raw("GET /key/3/a").status()).isEqualTo(200);
        assertThat(app.raw("GET /key/3/b").status()).isEqualTo(429);
        assertThat(app.raw("POST /key/3/a/more").status()).isEqualTo(200);
    }

    @Test
    void aFormFieldIsAParameter() {
        var form = app.request("/key/5/a", "Content-Type", FORM).POST(HttpRequest.BodyPublishers.ofString("name=Ann"));

        assertThat(TestApp.send(form).statusCode()).isEqualTo(200);
        assertThat(app.get("/key/5/a?name=ann").statusCode()).isEqualTo(429);
    }

    @Test
    void aParameterInTheQueryLeavesEveryByteOfAFormToTheHandler() {
        // WebFlux takes no request whose query and form differ.
        String body = stack.choose("name=Bob", "name=+Ann") + "&z=%7e+1&a=2";
        var form = app.request("/key/5/raw?other=1&n%61me=+%41nn&name=Cay", "Content-Type", FORM)
                .POST(HttpRequest.BodyPublishers.ofString(body));

        assertThat(TestApp.send(form).body()).isEqualTo(body);
        assertThat(app.get("/key/5/a?name=ann").statusCode()).isEqualTo(429);
    }

    @ParameterizedTest
    @ValueSource(strings = {"%zz", "%+1", "%-0", "%ff"})
    void aMalformedQueryBesideAFormBuysNoBudget(String escape) {
        assumeFalse(stack == Stack.WEBFLUX && escape.equals("%ff"), "WebFlux hands this to the application as a value");
        app.raw("POST /key/5/a?name=a" + escape, "Content-Type: " + FORM);

        assertThat(app.raw("POST /key/5/a?name=b" + escape, "Content-Type: " + FORM)
                        .status())
                .isEqualTo(stack.choose(429, 400));
    }

    @Test
    void anAnnotationReadsPartsFromTheRequestToo() {
        assertThat(app.raw("GET /annotated/1", "X-A: a").status()).isEqualTo(200);
        assertThat(app.raw("GET /annotated/2", "X-A: a").status()).isEqualTo(200);
        assertThat(app.raw("GET /annotated/1", "X-A: b").status()).isEqualTo(200);
        assertThat(app.raw("GET /annotated/%31", "X-A: a").status()).isEqualTo(429);
    }

    @Test
    void oneUsersRefusalsLeaveTheGlobalBudgetUntouched() {
        assertThat(Stream.of("a", "a", "a", "a", "b", "c", "d")
                        .map(user -> app.raw("GET /both", "X-User: " + user).status()))
                .containsExactly(200, 429, 429, 429, 200, 200, 429);
        assertThat(app.bean(RateLimiters.class).policy("person").decide("d", 0).remaining())
                .isOne();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "Origin: ://[",
                "Origin: null",
                "Origin: http://a:port",
                "Accept: ;;/",
                "Content-Type: multipart/form-data",
                "Content-Type: multipart/form-data; boundary=x",
                "Content-Type: application/x-www-form-urlencoded; charset=?",
                "Content-Type: /",
                "X-Forwarded-For: ,,[",
                "X-Forwarded-For: ÿ",
                "Cookie: =;\"",
                "Access-Control-Request-Method: POST"
            })
    void aMalformedHeaderNeitherBreaksNorSkipsALimit(String header) {
        app.raw("POST /key/5/a");

        assertThat(app.raw("POST /key/5/a", header).status()).isEqualTo(429);
    }
}
