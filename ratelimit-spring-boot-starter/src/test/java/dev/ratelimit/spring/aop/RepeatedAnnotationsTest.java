package dev.ratelimit.spring.aop;

import static dev.ratelimit.spring.support.Contexts.admitted;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.support.Contexts;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

class RepeatedAnnotationsTest {

    private final ApplicationContextRunner application =
            Contexts.plain(Transfers.class).withPropertyValues("ratelimit.policies.accounts.limit=4/day");

    static class Transfers {

        @RateLimited(policy = "accounts", key = "#from", fallback = "later")
        @RateLimited(policy = "accounts", key = "#to")
        public String fallbackFirst(String from, String to) {
            return "sent";
        }

        @RateLimited(policy = "accounts", key = "#from")
        @RateLimited(policy = "accounts", key = "#to", fallback = "later")
        public String fallbackLast(String from, String to) {
            return "sent";
        }

        @RateLimited(policy = "accounts", key = "#keys.get()", cost = "#keys.get().length()")
        public void expensive(Supplier<String> keys) {}

        String later(String from, String to) {
            return "later";
        }
    }

    @Test
    void aFallbackAnswersOnlyItsOwnAnnotationThoughAnotherNamesTheSamePolicy() {
        application.run(context -> {
            Transfers transfers = context.getBean(Transfers.class);
            context.getBean(RateLimiters.class).policy("accounts").tryAcquire("spent", 4);

            assertThat(transfers.fallbackFirst("spent", "fresh")).isEqualTo("later");
            assertThat(transfers.fallbackLast("fresh", "spent")).isEqualTo("later");
            assertThatThrownBy(() -> transfers.fallbackFirst("fresh", "spent"))
                    .isInstanceOf(RateLimitExceededException.class);
            assertThatThrownBy(() -> transfers.fallbackLast("spent", "fresh"))
                    .isInstanceOf(RateLimitExceededException.class);
        });
    }

    @Test
    void twoAnnotationsWhoseKeysAgreeBothPay() {
        application.run(context -> {
            Transfers transfers = context.getBean(Transfers.class);

            assertThat(Stream.generate(() -> transfers.fallbackFirst("ann", "ann"))
                            .limit(3))
                    .containsExactly("sent", "sent", "later");
        });
    }

    @Test
    void aPolicyThatIsOffEvaluatesNothing() {
        application.withPropertyValues("ratelimit.policies.accounts.mode=off").run(context -> {
            AtomicInteger asked = new AtomicInteger();

            assertThat(admitted(
                            () -> context.getBean(Transfers.class).expensive(() -> "key" + asked.incrementAndGet())))
                    .isEqualTo(50);
            assertThat(asked).hasValue(0);
        });
    }
}
