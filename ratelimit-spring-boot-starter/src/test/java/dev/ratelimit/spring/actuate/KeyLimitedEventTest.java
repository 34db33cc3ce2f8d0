package dev.ratelimit.spring.actuate;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.KeyLimitedEvent;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.support.TestApp;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.event.EventListener;

@ExtendWith(OutputCaptureExtension.class)
class KeyLimitedEventTest {

    private static final List<KeyLimitedEvent> events = new CopyOnWriteArrayList<>();

    private static TestApp app;

    static class Listeners {

        private final Log log = LogFactory.getLog(getClass());

        @EventListener
        void onLimited(KeyLimitedEvent event) {
            log.warn(
                    event.policy() + " refuses a caller for " + event.decision().retryAfter());
        }

        @EventListener
        void collect(KeyLimitedEvent event) {
            events.add(event);
            if (event.key().startsWith("sk_")) {
                throw new IllegalStateException("No customer has the key " + event.key());
            }
        }
    }

    @BeforeAll
    static void start() {
        app = TestApp.start(
                List.of(Shop.class, Shop.Login.class, Listeners.class, TestApp.StoppedClock.class),
                Operator.EXPOSED,
                Operator.WRITABLE,
                "ratelimit.policies.api.paths=/api",
                "ratelimit.policies.api.limit=1/min",
                "ratelimit.policies.fast.limit=10/s");
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @BeforeEach
    void startOver() {
        app.bean(Policies.class).all().forEach(Policy::startOver);
        events.clear();
    }

    private static void advance(long millis) {
        app.bean(ManualTimeSource.class).advance(Duration.ofMillis(millis));
    }

    private static KeyedRateLimiter limiter(String policy) {
        return app.bean(RateLimiters.class).policy(policy);
    }

    @Test
    void theFilterTheAnnotationAndCodeEachPublishOneForManyRefusals(CapturedOutput log) {
        Shop.visit(app, 5, "/api", "User", "ann");
        Shop.visit(app, 5, "/by/annotation", "User", "bob");
        for (int i = 0; i < 5; i++) {
            limiter("api").tryAcquire("cat");
            limiter("api").decide("dan", 1);
        }

        assertThat(events)
                .extracting(event -> event.policy() + " " + event.key())
                .containsExactly("api ann", "Shop.annotated bob", "api cat", "api dan");
        assertThat(events).allSatisfy(event -> {
            assertThat(event.decision().allowed()).isFalse();
            assertThat(event.decision().retryAfter()).hasMinutes(1);
        });
        assertThat(log).contains("api refuses a caller for PT1M");
    }

    @Test
    void aClientThatKeepsExceedingItsRateIsOneEventUntilItPauses() {
        for (int i = 0; i < 1000; i++) {
            limiter("fast").tryAcquire("ann");
            advance(50);
        }
        assertThat(events).hasSize(1);

        advance(1000);
        limiter("fast").tryAcquire("ann", 10);
        limiter("fast").tryAcquire("ann");

        assertThat(events).hasSize(2);
    }

    @Test
    void retriesDuringOneWaitAreOneEventHoweverFarApart() {
        for (int i = 0; i < 6; i++) {
            limiter("api").tryAcquire("ann");
            advance(10_000);
        }

        assertThat(events).hasSize(1);
    }

    @Test
    void aKeyIsAnnouncedAgainAfterAResetOrAChangedLimit() {
        Operator operator = new Operator(app);
        Shop.visit(app, 2, "/api", "User", "ann");

        operator.delete("api?key=ann");
        Shop.visit(app, 2, "/api", "User", "ann");
        operator.post("api", "{'limit':'2/min'}");
        Shop.visit(app, 2, "/api", "User", "ann");

        assertThat(events).hasSize(3);
    }

    @Test
    void shadowModePublishesNoneAndHidesNoLaterOne() {
        Operator operator = new Operator(app);
        operator.post("api", "{'mode':'shadow'}");
        Shop.visit(app, 3, "/api", "User", "ann");
        assertThat(events).isEmpty();

        operator.post("api", "{'mode':'enforce'}");
        Shop.visit(app, 1, "/api", "User", "ann");

        assertThat(events).hasSize(1);
    }

    @Test
    void lookingPublishesNone() {
        limiter("api").tryAcquire("ann");

        limiter("api").decide("ann", 0);
        assertThat(new Operator(app).get("api?key=ann").at("allowed")).isEqualTo(false);

        assertThat(events).isEmpty();
    }

    @Test
    void aListenerThatThrowsChangesNoAnswerAndRevealsNoKey(CapturedOutput log) {
        assertThat(Shop.visit(app, 3, "/by/token", "Token", "sk_live_77")).containsExactly(200, 429, 429);

        assertThat(events.get(0).key()).isEqualTo("sk_live_77");
        assertThat(events + log.getAll())
                .contains("listener threw", "IllegalStateException", "Listeners.collect")
                .doesNotContain("sk_live_77");
    }
}
