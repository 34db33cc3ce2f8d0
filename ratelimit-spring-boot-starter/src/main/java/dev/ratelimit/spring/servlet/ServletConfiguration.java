package dev.ratelimit.spring.servlet;

import dev.ratelimit.spring.aop.AspectConfiguration.Callers;
import dev.ratelimit.spring.aop.LimitedMethods;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.http.Mappings;
import dev.ratelimit.spring.http.PathPolicies;
import dev.ratelimit.spring.http.WebSettings;
import dev.ratelimit.spring.servlet.security.AuthenticationEvents;
import dev.ratelimit.spring.servlet.security.SecurityChains;
import dev.ratelimit.spring.web.RejectionHandler;
import dev.ratelimit.spring.web.TierResolver;
import jakarta.servlet.DispatcherType;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnNotWarDeployment;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.web.servlet.FilterRegistration;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.boot.web.servlet.ServletContextInitializer;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.util.pattern.PathPatternParser;

/** The filter and the 429, in a servlet application. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
public final class ServletConfiguration {

    /** The name of a bean that only a servlet application has. */
    public static final String EXCHANGES = "rateLimitExchanges";

    static final String TOMCAT_VALVE = "rateLimitTomcatValve";

    private static final String SECURITY_FILTER = "springSecurityFilterChain";

    private final ApplicationContext context;
    private final Policies policies;
    private final WebSettings settings;
    private final @Nullable SecurityChains security;

    /** Made late, as it needs Spring MVC's parser and filters are made before MVC is. */
    private final SingletonSupplier<PathPolicies> paths;

    ServletConfiguration(ApplicationContext context, Policies policies, WebSettings settings) {
        this.context = context;
        this.policies = policies;
        this.settings = settings;
        this.security = context.containsBean(SECURITY_FILTER) ? new SecurityChains(context) : null;
        this.paths = SingletonSupplier.of(() -> pathPolicies(settings.mappings()));
    }

    PathPolicies pathPolicies(Mappings mappings) {
        return new PathPolicies(policies.all(), parserOf(context), mappings);
    }

    /** Returns the policies' patterns on the application's own port. Ask only once Spring MVC has been set up. */
    public PathPolicies paths() {
        return paths.obtain();
    }

    static PathPatternParser parserOf(ApplicationContext context) {
        return context.getBeanProvider(PathPatternParser.class).getIfUnique(PathPatternParser::new);
    }

    @Bean
    PatternCheckListener rateLimitPatternCheck() {
        return new PatternCheckListener(context, policies, settings.mappings().servletPath());
    }

    /** Fetches what is made late, so that a bad pattern or two resolvers stop startup and not a request. */
    @Bean
    SmartInitializingSingleton rateLimitWebCheck(
            Exchanges exchanges,
            LastFilter last,
            ObjectProvider<TierResolver> tierResolver,
            ObjectProvider<RejectionHandler> rejectionHandler) {
        return () -> {
            paths.obtain();
            tierResolver.getIfAvailable();
            rejectionHandler.getIfAvailable();
            if (OwnFilters.standBetween(context)) {
                last.deferral.takeOver(tierResolver.getIfAvailable() != null);
            }
            if (security != null) {
                security.read();
            }
            if (security != null && policies.dependsOnOutcomes()) {
                security.watchLogins(OutcomeListener::noteOnThisThread, Exchanges::noteFailedLogin);
            }
        };
    }

    @Bean(TOMCAT_VALVE)
    @ConditionalOnNotWarDeployment
    @ConditionalOnClass(name = "org.apache.catalina.valves.RemoteIpValve")
    ServletContextInitializer rateLimitTomcatValve() {
        return servletContext ->
                TomcatHopValve.install(servletContext, settings.addresses().header());
    }

    @Bean(EXCHANGES)
    Exchanges rateLimitExchanges(Caller thread) {
        return new Exchanges(policies, settings.addresses(), thread, context);
    }

    @Bean
    Callers rateLimitCallers(Exchanges exchanges) {
        return new Callers(exchanges::current);
    }

    @Bean
    Refusals rateLimitRefusals() {
        return new Refusals(policies, context, security);
    }

    @Bean
    FilterRegistrationBean<RateLimitFilter> rateLimitFilterBeforeSecurity(Exchanges exchanges, Refusals refusals) {
        return beforeSecurity(paths::obtain, exchanges, refusals);
    }

    @Bean
    FilterRegistrationBean<RateLimitFilter> rateLimitFilter(Exchanges exchanges, Refusals refusals, LastFilter last) {
        return afterSecurity(new RateLimitFilter(paths::obtain, null, last, exchanges, refusals));
    }

    FilterRegistrationBean<RateLimitFilter> beforeSecurity(
            Supplier<PathPolicies> patterns, Exchanges exchanges, Refusals refusals) {
        var filter = register(new RateLimitFilter(patterns, security, null, exchanges, refusals), -1);
        filter.setEnabled(security != null);
        return filter;
    }

    FilterRegistrationBean<RateLimitFilter> afterSecurity(RateLimitFilter limiting) {
        var filter = register(limiting, 1);
        filter.setDispatcherTypes(DispatcherType.REQUEST, DispatcherType.FORWARD);
        return filter;
    }

    private FilterRegistrationBean<RateLimitFilter> register(RateLimitFilter filter, int stepFromSecurity) {
        var registration = new FilterRegistrationBean<>(filter);
        long order = (long) settings.securityOrder() + stepFromSecurity;
        registration.setOrder((int) Math.max(Integer.MIN_VALUE, Math.min(Integer.MAX_VALUE, order)));
        return registration;
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.web.servlet.DispatcherServlet")
    static class Mvc {

        @Bean
        RefusalResolver rateLimitRefusalResolver(Refusals refusals, ApplicationContext context) {
            return new RefusalResolver(refusals, context);
        }

        /** Fetches its parts late, as they need beans of the application's that may in turn need Spring MVC. */
        @Bean
        EarlyDecisions rateLimitEarlyDecisions(
                ObjectProvider<Exchanges> exchanges, ObjectProvider<LimitedMethods> methods) {
            return new EarlyDecisions(
                    SingletonSupplier.of(exchanges::getObject)::obtain,
                    SingletonSupplier.of(methods::getObject)::obtain);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.security.core.Authentication")
    static class Security {

        @Bean
        AuthenticationEvents rateLimitAuthenticationEvents() {
            return new AuthenticationEvents(OutcomeListener::noteOnThisThread);
        }
    }

    /** Apart, because Spring reads a class's annotations before its conditions, and this one names a servlet type. */
    @Configuration(proxyBeanMethods = false)
    static class Last {

        /** A plain bean, because of filters with the same order Boot puts those after all that have a registration bean. */
        @Bean
        @FilterRegistration(
                matchAfter = true,
                dispatcherTypes = {DispatcherType.REQUEST, DispatcherType.FORWARD, DispatcherType.ASYNC})
        LastFilter rateLimitLastFilter(Refusals refusals) {
            return new LastFilter(refusals);
        }
    }
}
