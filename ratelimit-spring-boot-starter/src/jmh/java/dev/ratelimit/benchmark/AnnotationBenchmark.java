package dev.ratelimit.benchmark;

import dev.ratelimit.Limit;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimited;
import io.github.resilience4j.bulkhead.annotation.Bulkhead;
import io.github.resilience4j.ratelimiter.RequestNotPermitted;
import io.github.resilience4j.ratelimiter.annotation.RateLimiter;
import java.util.List;
import java.util.function.Predicate;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.springframework.context.ConfigurableApplicationContext;

/** A call of an annotated method of a bean in a web application, through its proxy. */
@State(Scope.Benchmark)
public class AnnotationBenchmark {

    @Param("ratelimit")
    public String limiter;

    @Param(Plan.AMPLE)
    public String limit;

    @Param("default")
    public String key;

    private ConfigurableApplicationContext app;
    private Predicate<Order> call;

    public record Order(String customerId) {}

    public static class Ours {

        @RateLimited("${limit}")
        public boolean place(Order order) {
            return true;
        }

        @RateLimited(value = "${limit}", key = "#order.customerId")
        public boolean placePerCustomer(Order order) {
            return true;
        }
    }

    public static class Theirs {

        @RateLimiter(name = "orders")
        public boolean place(Order order) {
            return true;
        }

        @Bulkhead(name = "orders")
        public boolean placeAmongFew(Order order) {
            return true;
        }
    }

    @Setup
    public void create() {
        if (limiter.equals("Resilience4j")) {
            Limit parsed = Limit.parse(limit);
            String instance = "resilience4j.ratelimiter.instances.orders.";
            app = Apps.start(
                    List.of(Theirs.class),
                    "ratelimit.enabled=false",
                    instance + "limit-for-period=" + parsed.permits(),
                    instance + "limit-refresh-period=" + parsed.period(),
                    instance + "timeout-duration=0",
                    instance + "writable-stack-trace-enabled=false");
            call = app.getBean(Theirs.class)::place;
        } else if (limiter.equals("Resilience4j bulkhead")) {
            String instance = "resilience4j.bulkhead.instances.orders.";
            app = Apps.start(
                    List.of(Theirs.class),
                    "ratelimit.enabled=false",
                    instance + "max-concurrent-calls=" + limit.substring(0, limit.indexOf(' ')),
                    instance + "max-wait-duration=0");
            call = app.getBean(Theirs.class)::placeAmongFew;
        } else {
            app = Apps.start(List.of(Ours.class), "limit=" + limit);
            Ours ours = app.getBean(Ours.class);
            call = key.equals("spel") ? ours::placePerCustomer : ours::place;
        }
    }

    @TearDown
    public void close() {
        app.close();
    }

    @Benchmark
    public boolean run(KeyStream.Cursor keys, Outcomes outcomes) {
        try {
            return outcomes.check(call.test(new Order(keys.next())));
        } catch (RateLimitExceededException | RequestNotPermitted refused) {
            return outcomes.check(false);
        }
    }
}
