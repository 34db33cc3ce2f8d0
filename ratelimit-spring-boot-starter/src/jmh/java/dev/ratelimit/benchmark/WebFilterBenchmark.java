package dev.ratelimit.benchmark;

import java.util.List;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.annotation.AnnotationAwareOrderComparator;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import org.springframework.web.server.handler.DefaultWebFilterChain;

/** One request through all of a library's WebFlux filters, limited per client address. */
@State(Scope.Benchmark)
public class WebFilterBenchmark {

    private static final String REACTIVE = "spring.main.web-application-type=reactive";

    @Param("ratelimit")
    public String limiter;

    private final RecycledExchange exchange = new RecycledExchange();
    private ConfigurableApplicationContext app;
    private WebFilterChain chain;

    @Setup
    public void create() throws ClassNotFoundException {
        boolean isOurs = limiter.equals("ratelimit");
        app = isOurs
                ? Apps.start(List.of(), Apps.policy("api", "paths=/api/service0/**;key=ip;limit=" + Plan.AMPLE, REACTIVE))
                : Apps.start(
                        List.of(Class.forName("dev.ratelimit.benchmark.ReactiveBuckets")),
                        Apps.starterFilter(
                                "getRemoteAddress().getHostString()",
                                1_000_000_000,
                                "seconds",
                                REACTIVE,
                                "bucket4j.filters[0].filter-method=webflux"));
        List<WebFilter> filters = app.getBeansOfType(WebFilter.class).values().stream()
                .filter(bean -> bean.getClass().getName().contains(isOurs ? "dev.ratelimit" : "bucket4j"))
                .sorted(AnnotationAwareOrderComparator.INSTANCE)
                .toList();
        chain = new DefaultWebFilterChain(exchange, filters);
    }

    @TearDown
    public void close() {
        app.close();
    }

    @Benchmark
    public boolean run(Outcomes outcomes) {
        chain.filter(exchange.next()).subscribe();
        return outcomes.check(exchange.passedWithQuota);
    }
}
