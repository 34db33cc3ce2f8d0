package dev.ratelimit.spring.store.shared;

import static dev.ratelimit.spring.store.shared.Instances.successes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.springframework.security.config.Customizer.withDefaults;

import dev.ratelimit.spring.support.TestApp;
import java.io.IOException;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.context.annotation.Bean;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.crypto.password.PasswordEncoder;
import org.springframework.security.web.SecurityFilterChain;

/** The login form of docs/recipes.md, as it stands on the page, on two instances that share a store. */
@ParameterizedClass
@EnumSource(StoreKind.class)
class SharedLoginTest {

    private static final Instances instances = new Instances();
    private static final AtomicInteger checks = new AtomicInteger();

    private static List<TestApp> apps;

    @Parameter
    StoreKind kind;

    static class LoginForm {

        @Bean
        SecurityFilterChain form(HttpSecurity http) throws Exception {
            return http.csrf(csrf -> csrf.disable()).formLogin(withDefaults()).build();
        }

        @Bean
        UserDetailsService users() {
            return name -> User.withUsername(name).password("right").build();
        }

        @Bean
        PasswordEncoder passwords() {
            return new PasswordEncoder() {
                @Override
                public String encode(CharSequence password) {
                    return password.toString();
                }

                @Override
                public boolean matches(CharSequence given, String stored) {
                    checks.incrementAndGet();
                    return stored.contentEquals(given);
                }
            };
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(StoreKind kind, @TempDir Path folder) throws IOException {
        String page = Files.readString(Path.of("../docs/recipes.md"));
        String yaml = page.substring(page.indexOf("### A login form")).split("```(yaml)?", -1)[1];
        Path recipe = Files.writeString(folder.resolve("recipe.yml"), yaml);
        List<String> properties = new ArrayList<>(instances.own(kind.open()).properties());
        properties.addAll(List.of(
                "spring.config.additional-location=" + recipe.toUri(),
                "ratelimit.on-store-failure=deny",
                "ratelimit.trusted-proxies=127.0.0.1"));
        apps = Stream.generate(() -> instances.own(TestApp.start(
                        List.of(LoginForm.class, TestApp.WithSecurity.class), properties.toArray(String[]::new))))
                .limit(2)
                .toList();
        // A first login loads many classes, and others wait only so long for its outcome.
        IntStream.range(0, 2).forEach(client -> logIn(client, "192.0.2.1", "first", "right"));
    }

    @AfterParameterizedClassInvocation
    static void stop() throws Exception {
        instances.close();
    }

    private static HttpResponse<String> logIn(int client, String address, String user, String password) {
        return TestApp.send(apps.get(client % 2)
                .request("/login", "X-Forwarded-For", address, "Content-Type", "application/x-www-form-urlencoded")
                .POST(HttpRequest.BodyPublishers.ofString("username=" + user + "&password=" + password)));
    }

    @Test
    void thirtyCorrectLoginsAtOnceFromOneAddressAllPass() {
        assertThat(successes(
                        30,
                        1,
                        client -> logIn(client, "192.0.2.2", "user" + client, "right")
                                .headers()
                                .firstValue("Location")
                                .orElse("")
                                .endsWith("/")))
                .isEqualTo(30);
    }

    @Test
    void ofFiftyWrongPasswordsAtOnceFiveAreCheckedAndTheAddressIsBanned() {
        checks.set(0);

        long refused = successes(
                50,
                1,
                client -> logIn(client, "192.0.2.3", "user" + client, "wrong").statusCode() == 429);

        assertThat(refused).isEqualTo(45);
        assertThat(checks).hasValue(5);
        assertThat(logIn(0, "192.0.2.3", "ann", "right")
                        .headers()
                        .firstValueAsLong("Retry-After")
                        .orElseThrow())
                .isBetween(3500L, 3600L);
    }
}
