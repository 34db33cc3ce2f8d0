package dev.ratelimit.benchmark;

import jakarta.servlet.Filter;
import jakarta.servlet.ServletException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.context.ConfigurableApplicationContext;

/** One request through the servlet filter, limited per client address. */
@State(Scope.Benchmark)
public class FilterBenchmark {

    @Param("ratelimit")
    public String limiter;

    @Param("1")
    public int policies;

    /** direct, proxy (the address is in X-Forwarded-For) or tiers (the policy has address and key tiers). */
    @Param("direct")
    public String setting;

    private ConfigurableApplicationContext app;
    private Filter filter;

    @EnableCaching
    static class Caching {}

    @Setup
    public void create(Outcomes outcomes) {
        long permits = outcomes.admitted ? 1_000_000_000 : 1;
        String unit = outcomes.admitted ? "seconds" : "days";
        filter = limiter.equals("ratelimit") ? ours(permits + "/" + unit) : theirs(permits, unit);
    }

    private Filter ours(String limit) {
        List<String> properties = new ArrayList<>();
        for (int i = 0; i < policies; i++) {
            String tiers = setting.equals("tiers")
                    ? ";tiers.office.addresses=192.0.2.0/24;tiers.office.limit=unlimited"
                            + ";tiers.blocked.keys=198.51.100.7;tiers.blocked.limit=0/s"
                    : "";
            String policy = "paths=/api/service" + (policies - 1 - i) + "/**;key=ip;limit=" + limit + tiers;
            properties.addAll(List.of(Apps.policy("service" + i, policy)));
        }
        if (setting.equals("proxy")) {
            properties.add("ratelimit.trusted-proxies=10.0.0.0/8");
        }
        app = Apps.start(List.of(), properties.toArray(String[]::new));
        return app.getBean("rateLimitFilter", FilterRegistrationBean.class).getFilter();
    }

    private Filter theirs(long permits, String unit) {
        app = Apps.start(
                List.of(Caching.class),
                Apps.starterFilter(
                        "getRemoteAddr()",
                        permits,
                        unit,
                        "spring.cache.cache-names=buckets",
                        "spring.cache.jcache.provider=com.github.benmanes.caffeine.jcache.spi.CaffeineCachingProvider"));
        return app.getBeansOfType(Filter.class).values().stream()
                .filter(bean -> bean.getClass().getName().contains("bucket4j"))
                .findAny()
                .orElseThrow();
    }

    @TearDown
    public void close() {
        app.close();
    }

    @Benchmark
    public boolean run(Recycled exchange, Outcomes outcomes) throws IOException, ServletException {
        exchange.recycle(setting.equals("proxy"));
        filter.doFilter(exchange.request, exchange.response, exchange);
        return outcomes.check(exchange.passed);
    }
}
