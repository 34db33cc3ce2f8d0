package dev.ratelimit.spring.servlet;

import static org.springframework.security.config.Customizer.withDefaults;

import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.springframework.context.annotation.Bean;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpStatus;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.authentication.ProviderManager;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.authentication.dao.DaoAuthenticationProvider;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.AuthenticationException;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.crypto.password.PasswordEncoder;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.AbstractAuthenticationProcessingFilter;
import org.springframework.security.web.authentication.HttpStatusEntryPoint;
import org.springframework.security.web.authentication.UsernamePasswordAuthenticationFilter;

/** The ways in which applications depart from the default login, each under a path of its own. */
class LoginStyles {

    /** Built by the application, so it publishes no events. */
    private final AuthenticationManager silent;

    LoginStyles(UserDetailsService users, PasswordEncoder passwords) {
        var provider = new DaoAuthenticationProvider(users);
        provider.setPasswordEncoder(passwords);
        silent = new ProviderManager(provider);
    }

    Authentication check(String user, String password) {
        return silent.authenticate(UsernamePasswordAuthenticationToken.unauthenticated(user, password));
    }

    private HttpSecurity under(String path, HttpSecurity http) throws Exception {
        return http.securityMatcher(path + "/**").authenticationManager(silent).csrf(csrf -> csrf.disable());
    }

    @Bean
    @Order(1)
    SecurityFilterChain ownManagerAndUrl(HttpSecurity http) throws Exception {
        return under("/own", http)
                .formLogin(login -> login.loginPage("/own/signin"))
                .httpBasic(withDefaults())
                .build();
    }

    @Bean
    @Order(2)
    SecurityFilterChain failsWithForbidden(HttpSecurity http) throws Exception {
        return under("/forbid", http)
                .formLogin(login -> login.loginPage("/forbid/signin")
                        .failureHandler((request, response, failure) -> response.setStatus(403)))
                .build();
    }

    @Bean
    @Order(3)
    SecurityFilterChain failsWithAForward(HttpSecurity http) throws Exception {
        return under("/forward", http)
                .formLogin(login -> login.loginPage("/forward/signin").failureForwardUrl("/open/failed"))
                .build();
    }

    @Bean
    @Order(4)
    SecurityFilterChain needsACsrfToken(HttpSecurity http) throws Exception {
        return http.securityMatcher("/csrf/**")
                .formLogin(login -> login.loginPage("/csrf/signin"))
                .build();
    }

    @Bean
    @Order(5)
    SecurityFilterChain asksWithABare401(HttpSecurity http) throws Exception {
        return under("/spa", http)
                .authorizeHttpRequests(requests -> requests.anyRequest().authenticated())
                .exceptionHandling(
                        errors -> errors.authenticationEntryPoint(new HttpStatusEntryPoint(HttpStatus.UNAUTHORIZED)))
                .build();
    }

    @Bean
    @Order(6)
    SecurityFilterChain writesAToken(HttpSecurity http) throws Exception {
        var login = new OwnFilter("/issue/signin") {
            @Override
            protected void successfulAuthentication(
                    HttpServletRequest request, HttpServletResponse response, FilterChain chain, Authentication user) {
                response.setHeader("X-Token", user.getName());
            }
        };
        return under("/issue", http)
                .addFilterAt(login, UsernamePasswordAuthenticationFilter.class)
                .build();
    }

    @Bean
    @Order(7)
    SecurityFilterChain checksEveryRequestAndCarriesOn(HttpSecurity http) throws Exception {
        var check = new OwnFilter("/carry/**") {
            @Override
            protected void successfulAuthentication(
                    HttpServletRequest request, HttpServletResponse response, FilterChain chain, Authentication user)
                    throws IOException, ServletException {
                super.successfulAuthentication(request, response, chain, user);
                chain.doFilter(request, response);
            }
        };
        check.setAuthenticationSuccessHandler((request, response, user) -> {});
        return under("/carry", http)
                .addFilterAt(check, UsernamePasswordAuthenticationFilter.class)
                .build();
    }

    @Bean
    @Order(8)
    SecurityFilterChain mailsALink(HttpSecurity http) throws Exception {
        return http.securityMatcher("/ott/**")
                .csrf(csrf -> csrf.disable())
                .oneTimeTokenLogin(login ->
                        login.tokenGenerationSuccessHandler((request, response, token) -> response.setStatus(202)))
                .build();
    }

    @Bean
    @Order(9)
    SecurityFilterChain failsWithoutItsFailureHandler(HttpSecurity http) throws Exception {
        var login = new UsernamePasswordAuthenticationFilter(silent) {
            @Override
            protected void unsuccessfulAuthentication(
                    HttpServletRequest request, HttpServletResponse response, AuthenticationException failure) {
                response.setHeader("X-Login", "failed");
            }
        };
        login.setFilterProcessesUrl("/quiet/signin");
        return under("/quiet", http)
                .addFilterAt(login, UsernamePasswordAuthenticationFilter.class)
                .build();
    }

    @Bean
    @Order(10)
    SecurityFilterChain readsTheBodyInAPlainFilter(HttpSecurity http) throws Exception {
        Filter login = (request, response, chain) -> {
            String[] fields = request.getReader().readLine().split("[=&]", -1);
            try {
                check(fields[1], fields[3]);
            } catch (AuthenticationException e) {
                ((HttpServletResponse) response).setStatus(401);
            }
        };
        return under("/json", http)
                .addFilterAt(login, UsernamePasswordAuthenticationFilter.class)
                .build();
    }

    private class OwnFilter extends AbstractAuthenticationProcessingFilter {

        OwnFilter(String url) {
            super(url, silent);
        }

        @Override
        public Authentication attemptAuthentication(HttpServletRequest request, HttpServletResponse response) {
            return check(request.getParameter("username"), request.getParameter("password"));
        }
    }
}
