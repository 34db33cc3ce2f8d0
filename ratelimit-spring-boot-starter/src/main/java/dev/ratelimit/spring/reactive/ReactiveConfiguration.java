package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.aop.AspectConfiguration.Callers;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.CurrentCaller;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.Mappings;
import dev.ratelimit.spring.http.PathPolicies;
import dev.ratelimit.spring.http.WebSettings;
import dev.ratelimit.spring.reactive.security.WebSecurityChains;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.Ordered;
import org.springframework.util.ClassUtils;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerMapping;
import org.springframework.web.server.WebFilter;
import org.springframework.web.util.pattern.PathPatternParser;

/** The filters and the 429, in a WebFlux application. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
public final class ReactiveConfiguration {

    /** The name of a bean that only a WebFlux application has. */
    public static final String EXCHANGES = "rateLimitReactiveExchanges";

    private static final String SECURITY_CHAIN = "org.springframework.security.web.server.SecurityWebFilterChain";

    private final ApplicationContext context;
    private final Policies policies;
    private final @Nullable WebSecurityChains security;

    ReactiveConfiguration(ApplicationContext context, Policies policies) {
        this.context = context;
        this.policies = policies;
        this.security =
                ClassUtils.isPresent(SECURITY_CHAIN, context.getClassLoader()) ? new WebSecurityChains(context) : null;
    }

    static PathPatternParser parserOf(ApplicationContext context) {
        return context.getBeanProvider(RequestMappingHandlerMapping.class)
                .orderedStream()
                .map(RequestMappingHandlerMapping::getPathPatternParser)
                .findFirst()
                .orElseGet(PathPatternParser::new);
    }

    PathPolicies pathPolicies(Mappings mappings) {
        return new PathPolicies(policies.all(), parserOf(context), new Mappings("", mappings.probes()));
    }

    /** Fetches what is made late, so that a bad pattern or two resolvers stop startup, and no event loop makes a bean. */
    @Bean
    @Lazy(false)
    SmartInitializingSingleton rateLimitWebCheck(
            Exchanges exchanges, Refusals refusals, PathStages stages, LimitedHandlers handlers, WebSettings settings) {
        return () -> {
            stages.use(pathPolicies(settings.mappings()));
            exchanges.fetchParts();
            refusals.fetchParts();
            handlers.fetchParts();
            if (hasOwnFilters()) {
                stages.deferral.takeOver(exchanges.hasTierResolver());
            }
            if (security != null) {
                security.read();
            }
            if (security != null && exchanges.dependsOnOutcomes) {
                security.watchLogins(Exchange::of);
            }
        };
    }

    /** Returns whether anything stands between the last two of our filters. */
    private boolean hasOwnFilters() {
        List<Boolean> areOurs = context.getBeanProvider(WebFilter.class)
                .orderedStream()
                .map(RateLimitWebFilter.class::isInstance)
                .toList();
        return !areOurs.get(areOurs.lastIndexOf(true) - 1);
    }

    @Bean(EXCHANGES)
    Exchanges rateLimitReactiveExchanges(WebSettings settings, Caller thread) {
        return new Exchanges(policies, settings.addresses(), thread, context);
    }

    /** A request is bound to a thread only while that calls a limited handler. */
    @Bean
    Callers rateLimitCallers(Caller thread) {
        return new Callers(() -> Objects.requireNonNullElse(CurrentCaller.bound(), thread));
    }

    @Bean
    Refusals rateLimitRefusals() {
        return new Refusals(policies, context, security);
    }

    @Bean
    PathStages rateLimitPathStages(Exchanges exchanges, Refusals refusals) {
        return new PathStages(exchanges, refusals, new RequestPaths(context), security);
    }

    @Bean
    @ConditionalOnClass(name = SECURITY_CHAIN)
    RateLimitWebFilter rateLimitFilterBeforeSecurity(PathStages stages, Refusals refusals) {
        return new RateLimitWebFilter(RateLimitWebFilter.SECURITY_ORDER - 1, stages::beforeSecurity, refusals);
    }

    @Bean
    RateLimitWebFilter rateLimitFilter(PathStages stages, Refusals refusals) {
        return new RateLimitWebFilter(RateLimitWebFilter.SECURITY_ORDER + 1, stages::afterSecurity, refusals);
    }

    /** Of filters with the same order, the application's own come first, as they are defined first. */
    @Bean
    RateLimitWebFilter rateLimitLastFilter(PathStages stages, Refusals refusals) {
        return new RateLimitWebFilter(Ordered.LOWEST_PRECEDENCE, stages::last, refusals);
    }

    @Bean
    LimitedHandlers rateLimitHandlers(Refusals refusals) {
        return new LimitedHandlers(refusals, context);
    }

    @Bean
    RefusalAdvice rateLimitRefusalAdvice(Refusals refusals) {
        return new RefusalAdvice(refusals);
    }

    @Bean
    PatternCheckListener rateLimitPatternCheck() {
        return new PatternCheckListener(context, policies, security);
    }
}
