package dev.ratelimit.spring.aop;

import static dev.ratelimit.spring.support.Contexts.admitted;
import static dev.ratelimit.spring.support.Contexts.policyNames;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.aop.other.Namesakes;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.support.Contexts;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;

class PolicyNamesTest {

    private static final String[] ROUTES = {
        "ratelimit.policies.routes.limit=1/day", "ratelimit.policies.routes.key=route"
    };

    static class Mailer {
        @RateLimited("1/day")
        public void send() {}

        @RateLimited("2/day")
        public void send(String to) {}

        @RateLimited(policy = "routes")
        public void list() {}

        @RateLimited("4/day")
        public void bounce() {}
    }

    @Test
    void overloadsAndNamesakesNeverShareState() {
        Contexts.plain(Mailer.class, Namesakes.Mailer.class)
                .withPropertyValues(ROUTES)
                .run(context -> {
                    Mailer ours = context.getBean(Mailer.class);
                    Namesakes.Mailer theirs = context.getBean(Namesakes.Mailer.class);
                    assertThat(admitted(ours::send)).isEqualTo(1);
                    assertThat(admitted(() -> ours.send("a"))).isEqualTo(2);
                    assertThat(admitted(theirs::send)).isEqualTo(3);
                    assertThat(admitted(ours::list)).isEqualTo(1);
                    assertThat(admitted(theirs::list)).isEqualTo(1);
                });
    }

    @Test
    void onlyNamesThatCollideGetASuffixAndItIsTheSameInAnyOrder() {
        Map<String, String> forwards = limitsByName(Mailer.class, Namesakes.Mailer.class);
        assertThat(forwards)
                .isEqualTo(limitsByName(Namesakes.Mailer.class, Mailer.class))
                .containsKey("Mailer.bounce");
        assertThat(forwards.keySet())
                .filteredOn(name -> name.matches("Mailer\\.send-[0-9a-f]{6}"))
                .hasSize(3);
    }

    private static Map<String, String> limitsByName(Class<?>... beans) {
        Map<String, String> limits = new HashMap<>();
        Contexts.plain(beans)
                .withPropertyValues(ROUTES)
                .run(context -> context.getBean(Policies.class)
                        .all()
                        .forEach(policy -> limits.put(
                                policy.name(), policy.tierOf("").limits().toString())));
        return limits;
    }

    @Test
    void aRouteIsSpeltAsTheCall() {
        Contexts.plain(Mailer.class).withPropertyValues(ROUTES).run(context -> {
            context.getBean(Mailer.class).list();
            assertThat(context.getBean(RateLimiters.class).policy("routes").tryAcquire("Mailer.list()"))
                    .isFalse();
        });
    }

    static class Channel {
        @RateLimited(value = "3/day", name = "outbound")
        public void send() {}

        @RateLimited("2/day")
        public void poll() {}
    }

    static class Sms extends Channel {}

    static class Push extends Channel {}

    @Test
    void subclassesShareAnInheritedPolicyOnlyIfItHasAName() {
        Contexts.plain(Sms.class, Push.class).run(context -> {
            context.getBean(Sms.class).send();
            context.getBean(Sms.class).poll();
            assertThat(admitted(context.getBean(Push.class)::send)).isEqualTo(2);
            assertThat(admitted(context.getBean(Push.class)::poll)).isEqualTo(2);
            assertThat(policyNames(context)).containsExactly("Push.poll", "Sms.poll", "outbound");
        });
    }

    @Test
    void aBeanMayBeASubclassOfItsDeclaredType() {
        Contexts.plain()
                .withBean(Channel.class, Sms::new)
                .run(context -> assertThat(admitted(context.getBean(Channel.class)::send))
                        .isEqualTo(3));
    }
}
