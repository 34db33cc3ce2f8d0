package dev.ratelimit.spring.actuate;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.support.TestApp;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.security.Principal;
import java.util.List;
import java.util.stream.IntStream;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.core.Ordered;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;

/** Answers on any path, to the user and role that the headers of those names give. */
@RestController
class Shop {

    /** Sends requests one after another, and returns their statuses. */
    static List<Integer> visit(TestApp app, int times, String path, String... headers) {
        return IntStream.range(0, times)
                .mapToObj(i -> app.get(path, headers).statusCode())
                .toList();
    }

    @GetMapping("/{shelf}")
    String shelf() {
        return "goods";
    }

    @GetMapping("/by/token")
    @RateLimited(policy = "api", key = "#token")
    String byToken(@RequestHeader String token) {
        return "goods";
    }

    @GetMapping("/by/annotation")
    @RateLimited("1/min")
    String annotated() {
        return "goods";
    }

    static class Login {

        @Bean
        FilterRegistrationBean<Filter> login() {
            var login = new FilterRegistrationBean<Filter>(
                    (request, response, chain) -> chain.doFilter(signedIn((HttpServletRequest) request), response));
            login.setName("login");
            login.setOrder(Ordered.HIGHEST_PRECEDENCE);
            return login;
        }

        private static HttpServletRequest signedIn(HttpServletRequest request) {
            return new HttpServletRequestWrapper(request) {
                @Override
                public Principal getUserPrincipal() {
                    String user = getHeader("User");
                    return user == null ? null : () -> user;
                }

                @Override
                public boolean isUserInRole(String role) {
                    return role.equals(getHeader("Role"));
                }
            };
        }
    }
}
