package dev.ratelimit.benchmark;

import java.util.List;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.http.server.reactive.HttpHandler;
import org.springframework.http.server.reactive.HttpHandlerDecoratorFactory;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import org.springframework.web.server.handler.DefaultWebFilterChain;

/** One request through all that a library puts ahead of a WebFlux handler, limited per client address. */
@State(Scope.Benchmark)
public class WebFilterBenchmark {

    private static final String REACTIVE = "spring.main.web-application-type=reactive";

    @Param("ratelimit")
    public String limiter;

    private final RecycledExchange exchange = new RecycledExchange();
    private ConfigurableApplicationContext app;
    private HttpHandler handler;

    @Setup
    public void create() throws ClassNotFoundException {
        boolean isOurs = limiter.equals("ratelimit");
        app = isOurs
                ? Apps.start(
                        List.of(), Apps.policy("api", "paths=/api/service0/**;key=ip;limit=" + Plan.AMPLE, REACTIVE))
                : Apps.start(
                        List.of(Class.forName("dev.ratelimit.benchmark.ReactiveBuckets")),
                        Apps.starterFilter(
                                "getRemoteAddress().getHostString()",
                                1_000_000_000,
                                "seconds",
                                REACTIVE,
                                "bucket4j.filters[0].filter-method=webflux"));
        String library = isOurs ? "dev.ratelimit" : "bucket4j";
        WebFilterChain chain = new DefaultWebFilterChain(exchange, beans(WebFilter.class, library));
        handler = (request, response) -> chain.filter(exchange.of(request, response));
        for (HttpHandlerDecoratorFactory decorator : beans(HttpHandlerDecoratorFactory.class, library)) {
            handler = decorator.apply(handler);
        }
    }

    private <T> List<T> beans(Class<T> type, String library) {
        return app.getBeanProvider(type)
                .orderedStream()
                .filter(bean -> bean.getClass().getName().contains(library))
                .toList();
    }

    @TearDown
    public void close() {
        app.close();
    }

    @Benchmark
    public boolean run(Outcomes outcomes) {
        exchange.recycle();
        handler.handle(exchange.request, exchange.response).toFuture().join();
        return outcomes.check(exchange.passedWithQuota);
    }
}
