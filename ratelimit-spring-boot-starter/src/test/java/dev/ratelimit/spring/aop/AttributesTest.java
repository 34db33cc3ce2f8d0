package dev.ratelimit.spring.aop;

import static dev.ratelimit.spring.support.Contexts.admitted;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Decision;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.autoconfigure.RateLimitAutoConfiguration;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.support.TestApp;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.util.TestPropertyValues;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;

class AttributesTest {

    private static final Map<String, String> PROPERTIES = Map.of("app.limit", "3/day", "app.key", "#id");

    record Order(String customerId, List<String> items) {}

    record Quote(String price) {}

    static class Broken {
        @Override
        public String toString() {
            return Map.<String, String>of().get("absent").strip();
        }
    }

    static class Shop {
        @RateLimited(value = "100/min", key = "#order.customerId", cost = "#order.items.size()")
        public void place(Order order) {}

        @RateLimited(value = "1/day", key = "#value")
        public void keyed(Object value) {}

        @RateLimited(value = "12/day", cost = "#value")
        public void weighted(Object value) {}

        @RateLimited(
                value = "1/day",
                key = {"#p0", "#b.substring(0, #b.length())"})
        public void pair(String a, String b) {}

        @RateLimited(value = "1/day", key = "@greeting.concat(#ids.?[length() > 1].toString())")
        public void viaBean(List<String> ids) {}

        @RateLimited(
                value = {"${app.limit}", "${app.absent:100/s}"},
                key = "${app.key}",
                name = "${app.name:tuned}")
        public void tuned(int id) {}

        @RateLimited(value = "2/min", algorithm = Algorithm.SLIDING_WINDOW)
        public void sliding() {}

        @RateLimited(value = "1/10ms", maxWait = "20ms")
        public void patient() {}

        @RateLimited(value = "5/min", key = "#recipient")
        @RateLimited(value = "8/min", key = "global")
        public void text(String recipient) {}

        @RateLimited(policy = "exports", key = "#tenant")
        public void export(String tenant) {}

        @RateLimited(policy = "EX-PORTS", key = "#tenant", cost = "1")
        public void preview(String tenant) {}

        @RateLimited(policy = "idle")
        public void idle() {}

        @RateLimited(value = "1/s", fallback = "lastQuote")
        public Quote quote(String symbol) {
            return new Quote("live " + symbol);
        }

        Quote lastQuote(String symbol, RateLimitExceededException refusal) {
            return new Quote(
                    "cached " + symbol + ", live again in " + refusal.decision().retryAfter());
        }

        @RateLimited(value = "9/s", fallback = "zero")
        public int failing() {
            throw new RateLimitExceededException("downstream", Decision.UNLIMITED);
        }

        int zero() {
            return 0;
        }
    }

    @RateLimited(value = "1/day", fallback = "busy")
    static class Desk {
        public String ask() {
            return "answer";
        }

        public String busy() {
            return "busy";
        }
    }

    static class Sender<T> {
        @RateLimited(value = "1/day", fallback = "later")
        public T send(T message) {
            return message;
        }
    }

    static class TextSender extends Sender<String> {
        @SuppressWarnings("UnusedMethod")
        private String later(String message) {
            return message + " later";
        }
    }

    private static ConfigurableApplicationContext context;
    private static Shop shop;
    private static RateLimiters limiters;

    @BeforeAll
    static void start() {
        var started = new AnnotationConfigApplicationContext();
        TestPropertyValues.of(PROPERTIES)
                .and(
                        "ratelimit.policies.exports.limit=7/day",
                        "ratelimit.policies.exports.cost=3",
                        "ratelimit.policies.idle.limit=0/s",
                        "ratelimit.policies.idle.mode=off")
                .applyTo(started);
        started.registerBean("greeting", String.class, () -> "hello");
        started.register(
                TestApp.StoppedClock.class, Shop.class, Desk.class, TextSender.class, RateLimitAutoConfiguration.class);
        started.refresh();
        context = started;
        shop = context.getBean(Shop.class);
        limiters = context.getBean(RateLimiters.class);
    }

    @AfterAll
    static void stop() {
        context.close();
    }

    @BeforeEach
    void forget() {
        limiters.resetAll();
    }

    @Test
    void keyAndCostComeFromTheArguments() {
        List<String> items = Collections.nCopies(30, "tea");
        assertThat(admitted(() -> shop.place(new Order("a", items)))).isEqualTo(3);
        assertThat(admitted(() -> shop.place(new Order("b", items)))).isEqualTo(3);
        assertThat(limiters.policy("Shop.place").decide("a", 0).remaining()).isEqualTo(10);
    }

    @Test
    void anExpressionThatFailsStillLeavesTheCallLimited() {
        assertThat(admitted(() -> shop.place(null))).isEqualTo(50);
        assertThat(limiters.policy("Shop.place").decide("ip=none", 0).remaining())
                .isEqualTo(50);
    }

    @Test
    void equalValuesOfAnyTypeAreOneKey() {
        List<Function<Integer, Object>> kinds = List.of(
                n -> n,
                n -> Optional.of("o" + n),
                n -> new UUID(0, n),
                n -> new int[] {n},
                n -> new String[][] {{"s" + n}},
                n -> List.of("l" + n),
                n -> new Quote("q" + n),
                n -> "x".repeat(5000) + n);
        for (var kind : kinds) {
            assertThat(admitted(() -> shop.keyed(kind.apply(1)))).isEqualTo(1);
            assertThat(admitted(() -> shop.keyed(kind.apply(2)))).isEqualTo(1);
        }
    }

    @Test
    void aValueWithoutUsableTextGetsNoBudgetOfItsOwn() {
        shop.keyed(null);
        List<Supplier<Object>> kinds = List.of(
                () -> " ",
                Optional::empty,
                Object::new,
                () -> List.of(new Object()),
                () -> new Object[] {new Object()},
                Broken::new);
        for (var kind : kinds) {
            assertThat(admitted(() -> shop.keyed(kind.get()))).isZero();
        }
    }

    @Test
    void noArgumentMakesACallFreeOrEarnsPermits() {
        Map<Object, Integer> calls = new HashMap<>(Map.of(
                0,
                12,
                -5,
                12,
                Double.NaN,
                12,
                "many",
                12,
                2.1,
                4,
                "4",
                3,
                new BigDecimal("6"),
                2,
                Optional.of(12L),
                1,
                13,
                0,
                1e300,
                0));
        calls.put(null, 12);
        calls.forEach((cost, expected) -> {
            limiters.resetAll();
            assertThat(admitted(() -> shop.weighted(cost))).as("cost %s", cost).isEqualTo(expected);
        });
    }

    @Test
    void anExpressionKeepsItsMeaningOnceCompiledAndGivenAnotherType() {
        for (int i = 0; i < 300; i++) {
            shop.keyed("warm" + i);
        }
        assertThat(admitted(() -> shop.keyed(1L)) + admitted(() -> shop.keyed(2L)))
                .isEqualTo(2);
    }

    @Test
    void partsOfAKeyDoNotRunTogether() {
        assertThat(admitted(() -> shop.pair("a", "bc"))).isEqualTo(1);
        assertThat(admitted(() -> shop.pair("ab", "c"))).isEqualTo(1);
        assertThat(limiters.policy("Shop.pair").tryAcquire("ab|c")).isFalse();
    }

    @Test
    void anExpressionMayCallBeansAndSelectElements() {
        shop.viaBean(List.of("a", "bc"));
        assertThat(limiters.policy("Shop.viaBean").tryAcquire("hello[bc]")).isFalse();
    }

    @Test
    void placeholdersAreResolved() {
        assertThat(admitted(() -> shop.tuned(7))).isEqualTo(3);
        assertThat(limiters.policy("tuned").tryAcquire("7")).isFalse();
    }

    @Test
    void theRefusalNamesThePolicyAndTheWaitOfTheChosenAlgorithm() {
        assertThat(admitted(shop::sliding)).isEqualTo(2);
        assertThatExceptionOfType(RateLimitExceededException.class)
                .isThrownBy(shop::sliding)
                .satisfies(refusal -> {
                    assertThat(refusal.policy()).isEqualTo("Shop.sliding");
                    assertThat(refusal.decision().retryAfter()).isEqualTo(Duration.ofMinutes(1));
                    assertThat(refusal.getStackTrace()).isEmpty();
                });
    }

    @Test
    void callsQueueForUpToMaxWait() {
        List<Long> waits = new ArrayList<>();
        context.getBean(Policies.class).get("Shop.patient").onWait(waits::add);
        assertThat(admitted(shop::patient)).isEqualTo(3);
        assertThat(waits).containsExactly(10_000_000L, 20_000_000L);
    }

    @Test
    void repeatedAnnotationsAllApplyAndARefusalSpendsNothing() {
        assertThat(admitted(() -> shop.text("a"))).isEqualTo(5);
        assertThat(admitted(() -> shop.text("b"))).isEqualTo(3);
    }

    @Test
    void methodsAndCodeShareANamedPolicy() {
        assertThat(admitted(() -> shop.export("a"))).isEqualTo(2);
        assertThat(admitted(() -> shop.preview("a"))).isEqualTo(1);
        assertThat(limiters.policy("exports").tryAcquire("a")).isFalse();
    }

    @Test
    void aPolicyThatIsOffRefusesNothing() {
        assertThat(admitted(shop::idle)).isEqualTo(50);
    }

    @Test
    void theFallbackGetsTheArgumentsAndTheRefusal() {
        assertThat(shop.quote("X").price()).isEqualTo("live X");
        assertThat(shop.quote("X").price()).isEqualTo("cached X, live again in PT1S");
    }

    @Test
    void theFallbackDoesNotHideARefusalFromFurtherIn() {
        assertThatThrownBy(shop::failing).hasMessageContaining("downstream");
    }

    @Test
    void aClassesFallbackMayBePublic() {
        Desk desk = context.getBean(Desk.class);
        assertThat(List.of(desk.busy(), desk.ask(), desk.ask())).containsExactly("busy", "answer", "busy");
    }

    @Test
    void aGenericMethodFindsAPrivateFallbackInASubclass() {
        TextSender sender = context.getBean(TextSender.class);
        assertThat(List.of(sender.send("a"), sender.send("b"))).containsExactly("a", "b later");
    }
}
