package dev.ratelimit.spring.actuate;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.support.Contexts;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.actuate.autoconfigure.endpoint.EndpointAutoConfiguration;
import org.springframework.boot.actuate.autoconfigure.endpoint.web.WebEndpointAutoConfiguration;
import org.springframework.boot.actuate.endpoint.web.WebEndpointsSupplier;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.convert.ApplicationConversionService;

class EndpointAccessTest {

    @ParameterizedTest
    @CsvSource({
        "management.endpoint.ratelimits.access=unrestricted, READ READ WRITE DELETE",
        "management.endpoint.ratelimits.access=read-only, READ READ",
        "management.endpoint.ratelimits.enabled=true, READ READ",
        "management.endpoints.enabled-by-default=true, READ READ",
        "management.endpoints.access.default=unrestricted, READ READ"
    })
    void onlyTheEndpointsOwnAccessPropertyOpensWrites(String property, String operations) {
        Contexts.web()
                .withConfiguration(
                        AutoConfigurations.of(EndpointAutoConfiguration.class, WebEndpointAutoConfiguration.class))
                .withInitializer(
                        context -> context.getEnvironment().setConversionService(new ApplicationConversionService()))
                .withPropertyValues(Operator.EXPOSED, property)
                .run(context -> assertThat(context.getBean(WebEndpointsSupplier.class).getEndpoints().stream()
                                .flatMap(endpoint -> endpoint.getOperations().stream())
                                .map(operation -> operation.getType().name()))
                        .containsExactlyInAnyOrder(operations.split(" ")));
    }
}
