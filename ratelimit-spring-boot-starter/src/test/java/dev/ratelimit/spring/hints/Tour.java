package dev.ratelimit.spring.hints;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.LimitResolver;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.support.RedisServer;
import dev.ratelimit.spring.support.TestApp;
import java.util.ArrayList;
import java.util.List;
import org.springframework.aot.generate.DefaultGenerationContext;
import org.springframework.aot.generate.InMemoryGeneratedFiles;
import org.springframework.aot.generate.NameGenerator;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.aot.ApplicationContextAotGenerator;
import org.springframework.javapoet.ClassName;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Uses each part of the starter that reflects or has a cache, on each server. */
public final class Tour implements Runnable {

    @RestController
    static class Shop {
        @GetMapping("/search")
        @RateLimited(value = "1/hour", fallback = "cached")
        String search() {
            return "fresh";
        }

        String cached() {
            return "cached";
        }
    }

    static class Plans {
        @Bean
        LimitResolver plans() {
            return (policy, key) -> policy.equals("shared") ? "9/min" : null;
        }
    }

    @Override
    public void run() {
        try (RedisServer redis = RedisServer.start()) {
            for (TestApp.Server server : TestApp.Server.values()) {
                visit(TestApp.Stack.SERVLET, List.of(Shop.class, server.configuration()), redis);
            }
            visit(TestApp.Stack.WEBFLUX, List.of(Shop.class), redis);
        }
    }

    private static void visit(TestApp.Stack stack, List<Class<?>> classes, RedisServer redis) {
        List<Class<?>> all = new ArrayList<>(classes);
        all.addAll(List.of(Plans.class, TestApp.WithSecurity.class));
        try (TestApp app = TestApp.start(
                stack,
                all,
                redis.property(),
                "server.forward-headers-strategy=native",
                "spring.security.user.password={noop}right",
                "ratelimit.policies.shared.store=redis",
                "ratelimit.policies.shared.paths=/search",
                "ratelimit.policies.shared.limit=5/min",
                "ratelimit.policies.login.paths=/search, POST /login",
                "ratelimit.policies.login.limit=5/min fixed-window",
                "ratelimit.policies.login.max-keys=10",
                "ratelimit.policies.login.key=ip",
                "ratelimit.policies.login.count-only=auth-failure")) {
            String[] headers = {"Authorization", "Basic dXNlcjpyaWdodA==", "X-Forwarded-For", "2001:db8::1"};
            assertThat(app.get("/search", headers).body()).isEqualTo("fresh");
            assertThat(app.get("/search", headers).body()).isEqualTo("cached");
            app.get("/login");
        }
    }

    /** Returns the hints that Spring's processing collects for an application with these beans. */
    static RuntimeHints hintsFor(Class<?>... beans) {
        try (AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext()) {
            context.register(beans);
            DefaultGenerationContext generation = new DefaultGenerationContext(
                    new NameGenerator(ClassName.get("com.example", "App")), new InMemoryGeneratedFiles());
            new ApplicationContextAotGenerator().processAheadOfTime(context, generation);
            return generation.getRuntimeHints();
        }
    }
}
