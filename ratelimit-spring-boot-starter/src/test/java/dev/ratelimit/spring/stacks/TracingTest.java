package dev.ratelimit.spring.stacks;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationHandler;
import io.micrometer.observation.transport.RequestReplyReceiverContext;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.context.annotation.Bean;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.WebFilter;

@ParameterizedClass
@EnumSource(Stack.class)
class TracingTest {

    private static final BlockingQueue<Observation.Context> STOPPED = new LinkedBlockingQueue<>();

    private static TestApp app;

    @Parameter
    Stack stack;

    @RestController
    static class Handlers {
        @GetMapping({"/items/{id}", "/guarded"})
        void item() {}

        @GetMapping("/reports/{id}")
        @RateLimited(name = "reports", value = "1/min")
        void report() {}
    }

    private static void guard(String path, RateLimiters limiters) {
        if (path.equals("/guarded")) {
            Decision decision = limiters.policy("guard").decide("all", 1);
            if (!decision.allowed()) {
                throw new RateLimitExceededException("guard", decision);
            }
        }
    }

    static class ServletGuard {
        @Bean
        Filter ownFilter(ObjectProvider<RateLimiters> limiters) {
            return (request, response, chain) -> {
                guard(((HttpServletRequest) request).getRequestURI(), limiters.getObject());
                chain.doFilter(request, response);
            };
        }
    }

    static class WebFluxGuard {
        @Bean
        WebFilter ownFilter(RateLimiters limiters) {
            return (exchange, chain) -> {
                guard(exchange.getRequest().getPath().value(), limiters);
                return chain.filter(exchange);
            };
        }
    }

    static class Recorder {
        @Bean
        ObservationHandler<Observation.Context> recorder() {
            return new ObservationHandler<>() {
                @Override
                public boolean supportsContext(Observation.Context context) {
                    return context instanceof RequestReplyReceiverContext;
                }

                @Override
                public void onStop(Observation.Context context) {
                    STOPPED.add(context);
                }
            };
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Stack stack) {
        app = TestApp.start(
                stack,
                List.of(
                        Handlers.class,
                        stack.choose(ServletGuard.class, WebFluxGuard.class),
                        Recorder.class,
                        TestApp.StoppedClock.class),
                "ratelimit.policies.guard.limit=1/min",
                "ratelimit.policies.items.paths=GET /items/**",
                "ratelimit.policies.items.limit=1/min");
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    private static Observation.Context observe(String path, String accept) throws InterruptedException {
        app.get(path, "Accept", accept);
        return STOPPED.poll(1, TimeUnit.MINUTES);
    }

    @ParameterizedTest
    @CsvSource({
        "/items/7, */*, items, /items/**",
        "/items/7, text/html, items, /items/**",
        "/reports/7, */*, reports, /reports/{id}",
        "/reports/7, text/html, reports, /reports/{id}",
        "/guarded, */*, guard, RATE_LIMITED"
    })
    void aRefusalNamesItsPolicyAndAPatternAndAddsNoTagToTheMeter(String path, String accept, String policy, String uri)
            throws InterruptedException {
        app.bean(RateLimiters.class).resetAll();
        Observation.Context admitted = observe(path, accept);

        Observation.Context refused = observe(path, accept);

        assertThat(admitted.getHighCardinalityKeyValue("ratelimit.policy")).isNull();
        assertThat(refused.getHighCardinalityKeyValue("ratelimit.policy").getValue())
                .isEqualTo(policy);
        assertThat(refused.getLowCardinalityKeyValue("uri").getValue()).isEqualTo(uri);
        assertThat(refused.getLowCardinalityKeyValue("status").getValue()).isEqualTo("429");
        assertThat(refused.getLowCardinalityKeyValues()).hasSameSizeAs(admitted.getLowCardinalityKeyValues());
    }
}
