package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.actuate.LiveChanges;
import dev.ratelimit.spring.actuate.RateLimitsEndpoint;
import dev.ratelimit.spring.actuate.StrictWrites;
import dev.ratelimit.spring.actuate.UnreadableBodies;
import dev.ratelimit.spring.policy.Policies;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.OperationFilter;
import org.springframework.boot.actuate.endpoint.OperationType;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.actuate.endpoint.web.WebOperation;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;

/** Live changes, and the {@code ratelimits} endpoint where the application has the actuator. */
@Configuration(proxyBeanMethods = false)
final class EndpointConfiguration {

    /** An instance without the endpoint still has to follow the changes made on the others. */
    @Bean
    LiveChanges rateLimitLiveChanges(Policies policies) {
        return new LiveChanges(policies);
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
                    || !endpoint.equals(EndpointId.of(RateLimitsEndpoint.ID))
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
