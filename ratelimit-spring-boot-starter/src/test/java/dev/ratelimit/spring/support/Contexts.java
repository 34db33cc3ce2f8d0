package dev.ratelimit.spring.support;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.autoconfigure.RateLimitAutoConfiguration;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Collectors;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.env.PropertySourceLoader;
import org.springframework.boot.env.YamlPropertySourceLoader;
import org.springframework.boot.test.context.assertj.ApplicationContextAssertProvider;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationContextInitializer;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.core.io.ByteArrayResource;

/** Contexts with only the starter's auto-configuration and a stopped clock, which start in milliseconds. */
public final class Contexts {

    private static final int ATTEMPTS = 50;

    private Contexts() {}

    public static ApplicationContextRunner plain(Class<?>... beans) {
        return new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(RateLimitAutoConfiguration.class))
                .withUserConfiguration(TestApp.StoppedClock.class)
                .withUserConfiguration(beans);
    }

    public static WebApplicationContextRunner web(Class<?>... beans) {
        return new WebApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(RateLimitAutoConfiguration.class))
                .withUserConfiguration(TestApp.StoppedClock.class)
                .withUserConfiguration(beans);
    }

    /** Returns how many of 50 calls are let through. */
    public static int admitted(Runnable call) {
        int refused = 0;
        for (int i = 0; i < ATTEMPTS; i++) {
            try {
                call.run();
            } catch (RateLimitExceededException e) {
                refused++;
            }
        }
        return ATTEMPTS - refused;
    }

    public static List<String> policyNames(ApplicationContext context) {
        return context.getBean(Policies.class).all().stream().map(Policy::name).toList();
    }

    /** Returns the root cause's message of a startup that must have failed. */
    public static String startupError(ApplicationContextAssertProvider<?, ?> context) {
        Throwable failure = context.getStartupFailure();
        assertThat(failure).as("the startup failure").isNotNull();
        return NestedExceptionUtils.getMostSpecificCause(failure).getMessage();
    }

    /** Adds a file's text below the properties that are there already. */
    public static ApplicationContextInitializer<ConfigurableApplicationContext> file(
            PropertySourceLoader loader, String text) {
        return context -> {
            try {
                loader.load(UUID.randomUUID().toString(), new ByteArrayResource(text.getBytes(StandardCharsets.UTF_8)))
                        .forEach(context.getEnvironment().getPropertySources()::addLast);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        };
    }

    public static ApplicationContextInitializer<ConfigurableApplicationContext> yaml(String text) {
        return file(new YamlPropertySourceLoader(), text);
    }

    /** Sets environment variables, one {@code NAME=value} a line. */
    public static ApplicationContextInitializer<ConfigurableApplicationContext> variables(String text) {
        Map<String, Object> values = text.lines()
                .map(line -> line.split("=", 2))
                .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
        return context -> context.getEnvironment()
                .getPropertySources()
                .addFirst(new SystemEnvironmentPropertySource("test-systemEnvironment", values));
    }
}
