package dev.ratelimit.spring.servlet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.springframework.security.config.Customizer.withDefaults;

import com.nimbusds.jose.jwk.source.ImmutableSecret;
import dev.ratelimit.spring.support.TestApp;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.crypto.SecretKey;
import javax.crypto.spec.SecretKeySpec;
import org.springframework.context.annotation.Bean;
import org.springframework.http.HttpHeaders;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.crypto.password.PasswordEncoder;
import org.springframework.security.oauth2.jose.jws.MacAlgorithm;
import org.springframework.security.oauth2.jwt.JwsHeader;
import org.springframework.security.oauth2.jwt.JwtClaimsSet;
import org.springframework.security.oauth2.jwt.JwtDecoder;
import org.springframework.security.oauth2.jwt.JwtEncoderParameters;
import org.springframework.security.oauth2.jwt.NimbusJwtDecoder;
import org.springframework.security.oauth2.jwt.NimbusJwtEncoder;
import org.springframework.security.web.SecurityFilterChain;

/**
 * An application with form login, HTTP Basic and bearer tokens, behind a proxy so that tests can come from any address.
 * Everybody's password is "right", names that start with "premium" have that role, and /open needs no user.
 */
public class SecuredApp {

    public static final String FROM = "X-Forwarded-For";
    public static final String AUTHORIZATION = HttpHeaders.AUTHORIZATION;

    public static final SecretKey SIGNING =
            new SecretKeySpec("0123456789abcdef".repeat(2).getBytes(UTF_8), "HmacSHA256");
    private static final AtomicInteger ADDRESSES = new AtomicInteger();

    /** Starts it with more classes, and with policies as lines of properties under {@code ratelimit.policies}. */
    static TestApp start(String policies, Class<?>... more) {
        List<Class<?>> classes = new ArrayList<>(List.of(more));
        classes.addAll(List.of(SecuredApp.class, TestApp.WithSecurity.class, TestApp.StoppedClock.class));
        return TestApp.start(
                classes,
                Stream.concat(
                                Stream.of("ratelimit.trusted-proxies=127.0.0.1"),
                                policies.lines().filter(line -> !line.isBlank()).map("ratelimit.policies."::concat))
                        .toArray(String[]::new));
    }

    public static String newAddress() {
        int next = ADDRESSES.incrementAndGet();
        return "198.18." + next / 256 + "." + next % 256;
    }

    public static String basic(String user, String password) {
        return "Basic " + HttpHeaders.encodeBasicAuth(user, password, UTF_8);
    }

    public static String bearer(Consumer<JwtClaimsSet.Builder> claims) {
        var set = JwtClaimsSet.builder().expiresAt(Instant.now().plusSeconds(3600));
        claims.accept(set);
        return "Bearer "
                + new NimbusJwtEncoder(new ImmutableSecret<>(SIGNING))
                        .encode(JwtEncoderParameters.from(
                                JwsHeader.with(MacAlgorithm.HS256).build(), set.build()))
                        .getTokenValue();
    }

    public static HttpRequest.Builder form(HttpRequest.Builder request, String user, String password) {
        return request.header("Content-Type", "application/x-www-form-urlencoded")
                .POST(HttpRequest.BodyPublishers.ofString("username=" + user + "&password=" + password));
    }

    public static List<Integer> statuses(int times, Supplier<HttpResponse<String>> request) {
        return Stream.generate(request)
                .limit(times)
                .map(HttpResponse::statusCode)
                .toList();
    }

    public static String retryAfter(HttpResponse<?> response) {
        return response.headers().firstValue("Retry-After").orElse(null);
    }

    /** Counts password checks, and can hold them all. */
    static final class Passwords implements PasswordEncoder {

        final AtomicInteger checks = new AtomicInteger();
        volatile CompletableFuture<Void> gate = CompletableFuture.completedFuture(null);

        @Override
        public String encode(CharSequence password) {
            return password.toString();
        }

        @Override
        public boolean matches(CharSequence given, String stored) {
            checks.incrementAndGet();
            gate.join();
            return stored.contentEquals(given);
        }
    }

    @Bean
    Passwords passwords() {
        return new Passwords();
    }

    @Bean
    UserDetailsService users() {
        return name -> {
            if (name.equals("outage")) {
                throw new IllegalStateException("The user database is down");
            }
            return User.withUsername(name)
                    .password("right")
                    .roles(name.startsWith("premium") ? "PREMIUM" : "USER")
                    .build();
        };
    }

    @Bean
    JwtDecoder tokens() {
        return NimbusJwtDecoder.withSecretKey(SIGNING).build();
    }

    @Bean
    SecurityFilterChain everythingElse(HttpSecurity http) throws Exception {
        return http.csrf(csrf -> csrf.disable())
                .authorizeHttpRequests(requests -> requests.requestMatchers("/open/**", "/error", "/actuator/health")
                        .permitAll()
                        .anyRequest()
                        .authenticated())
                .formLogin(withDefaults())
                .httpBasic(withDefaults())
                .oauth2ResourceServer(server -> server.jwt(withDefaults()))
                .build();
    }
}
