package dev.ratelimit.spring.actuate;

import dev.ratelimit.spring.admin.LiveChanges;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.store.shared.SharedStores;
import io.micrometer.core.instrument.binder.MeterBinder;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.actuate.endpoint.OperationFilter;
import org.springframework.boot.actuate.endpoint.OperationType;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.actuate.endpoint.web.WebOperation;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;

/** The meters, the health component and the {@code ratelimits} endpoint, where the application has what each needs. */
@Configuration(proxyBeanMethods = false)
public final class ActuatorConfiguration {

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(MeterBinder.class)
    static class Meters {

        @Bean
        RateLimitMeters rateLimitMeters(Policies policies, SharedStores stores) {
            return new RateLimitMeters(policies, stores);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass({HealthIndicator.class, ConditionalOnEnabledHealthIndicator.class})
    static class StoreHealthComponent {

        @Bean
        @ConditionalOnEnabledHealthIndicator("rate-limit-store")
        StoreHealth rateLimitStoreHealthIndicator(SharedStores stores) {
            return new StoreHealth(stores);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(ConditionalOnAvailableEndpoint.class)
    static class Actuator {

        @Bean
        @ConditionalOnAvailableEndpoint
        RateLimitsEndpoint rateLimitsEndpoint(Policies policies, LiveChanges changes) {
            return new RateLimitsEndpoint(policies, changes);
        }

        @Bean
        StrictWrites rateLimitStrictWrites() {
            return new StrictWrites();
        }

        /** Boot would also open writes for a mere {@code enabled=true}, and for a default meant for other endpoints. */
        @Bean
        OperationFilter<WebOperation> rateLimitWritesOnRequest(Environment environment) {
            return (operation, endpoint, defaultAccess) -> operation.getType() == OperationType.READ
                    || !endpoint.equals(RateLimitsEndpoint.ENDPOINT_ID)
                    || !environment
                            .getProperty("management.endpoint.ratelimits.access", "")
                            .isBlank();
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    @ConditionalOnClass(value = PathMappedEndpoints.class, name = "org.springframework.web.servlet.DispatcherServlet")
    static class Mvc {

        @Bean
        UnreadableBodies rateLimitUnreadableBodies(ObjectProvider<PathMappedEndpoints> endpoints) {
            return new UnreadableBodies(endpoints);
        }
    }
}
