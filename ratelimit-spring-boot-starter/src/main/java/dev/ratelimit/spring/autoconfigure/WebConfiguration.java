package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.aop.Guards;
import dev.ratelimit.spring.autoconfigure.AspectConfiguration.Callers;
import dev.ratelimit.spring.policy.Caller;
import dev.ratelimit.spring.policy.Policies;
import dev.ratelimit.spring.web.AuthenticationEvents;
import dev.ratelimit.spring.web.ClientAddresses;
import dev.ratelimit.spring.web.EarlyRefusals;
import dev.ratelimit.spring.web.Exchanges;
import dev.ratelimit.spring.web.PathPolicies;
import dev.ratelimit.spring.web.RateLimitFilter;
import dev.ratelimit.spring.web.RefusalResolver;
import dev.ratelimit.spring.web.Refusals;
import dev.ratelimit.spring.web.RejectionHandler;
import dev.ratelimit.spring.web.SecurityChains;
import dev.ratelimit.spring.web.TierResolver;
import jakarta.servlet.DispatcherType;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnNotWarDeployment;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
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
final class WebConfiguration {

    private static final String SECURITY_FILTER = "springSecurityFilterChain";

    private final ApplicationContext context;
    private final ServerSettings server;
    private final @Nullable SecurityChains security;

    /** Made late, as it needs Spring MVC's parser and filters are made before MVC is. */
    private final SingletonSupplier<PathPolicies> paths;

    WebConfiguration(ApplicationContext context, Policies policies) {
        this.context = context;
        this.server = new ServerSettings(context.getEnvironment());
        this.security = context.containsBean(SECURITY_FILTER) ? new SecurityChains(context) : null;
        this.paths = SingletonSupplier.of(() -> new PathPolicies(
                policies.all(),
                context.getBeanProvider(PathPatternParser.class).getIfUnique(PathPatternParser::new),
                server.mappings()));
    }

    /** Fetches what is made late, so that a bad pattern or two resolvers stop startup and not a request. */
    @Bean
    SmartInitializingSingleton rateLimitWebCheck(
            Exchanges exchanges,
            ObjectProvider<TierResolver> tierResolver,
            ObjectProvider<RejectionHandler> rejectionHandler) {
        return () -> {
            paths.obtain();
            tierResolver.getIfAvailable();
            rejectionHandler.getIfAvailable();
            if (security != null && exchanges.dependOnOutcomes()) {
                security.watchLogins();
            }
        };
    }

    @Bean
    ClientAddresses rateLimitClientAddresses(RateLimitProperties properties) {
        return server.clientAddresses(properties);
    }

    @Bean
    @ConditionalOnNotWarDeployment
    @ConditionalOnClass(name = "org.apache.catalina.valves.RemoteIpValve")
    ServletContextInitializer rateLimitTomcatValve(ClientAddresses addresses) {
        return addresses::watchTomcat;
    }

    @Bean
    Exchanges rateLimitExchanges(Policies policies, ClientAddresses addresses, Caller thread) {
        return new Exchanges(policies, addresses, thread, context);
    }

    @Bean
    Callers rateLimitCallers(Exchanges exchanges) {
        return new Callers(exchanges::current);
    }

    @Bean
    Refusals rateLimitRefusals(Policies policies) {
        return new Refusals(policies, context, security);
    }

    @Bean
    FilterRegistrationBean<RateLimitFilter> rateLimitFilterBeforeSecurity(Exchanges exchanges, Refusals refusals) {
        var filter = register(new RateLimitFilter(paths::obtain, exchanges, refusals, security, true), -1);
        filter.setEnabled(security != null);
        return filter;
    }

    @Bean
    FilterRegistrationBean<RateLimitFilter> rateLimitFilter(Exchanges exchanges, Refusals refusals) {
        var filter = register(new RateLimitFilter(paths::obtain, exchanges, refusals, null, security == null), 1);
        filter.setDispatcherTypes(DispatcherType.REQUEST, DispatcherType.FORWARD);
        return filter;
    }

    private FilterRegistrationBean<RateLimitFilter> register(RateLimitFilter filter, int stepFromSecurity) {
        var registration = new FilterRegistrationBean<>(filter);
        long order = (long) server.securityOrder() + stepFromSecurity;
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

        /** Fetches the guards late, as they need beans of the application's that may in turn need Spring MVC. */
        @Bean
        EarlyRefusals rateLimitEarlyRefusals(ObjectProvider<Guards> provider) {
            SingletonSupplier<Guards> guards = SingletonSupplier.of(provider::getObject);
            return new EarlyRefusals((controller, handler) -> guards.obtain().refuseEarly(controller, handler));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.security.core.Authentication")
    static class Security {

        @Bean
        AuthenticationEvents rateLimitAuthenticationEvents() {
            return new AuthenticationEvents();
        }
    }
}
