package com.example;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.autoconfigure.RateLimitAutoConfiguration;
import dev.ratelimit.spring.client.RateLimitExchangeFilter;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.http.HttpStatus;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Mono;

/** The filter is compiled against one version of Spring, and has to link with the others. */
class WebClientTest {

    @Test
    void aProvidersRefusalStopsTheNextCall() {
        ClientResponse refusal = ClientResponse.create(HttpStatus.TOO_MANY_REQUESTS)
                .header("Retry-After", "120")
                .body("later")
                .build();
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(RateLimitAutoConfiguration.class))
                .withPropertyValues("ratelimit.policies.provider.limit=9/min")
                .run(context -> {
                    Mono<String> call = WebClient.builder()
                            .baseUrl("http://127.0.0.1")
                            .filter(new RateLimitExchangeFilter(context.getBean(RateLimiters.class), "provider"))
                            .exchangeFunction(request -> Mono.just(refusal))
                            .build()
                            .get()
                            .exchangeToMono(response -> response.bodyToMono(String.class));

                    assertThat(call.block()).isEqualTo("later");
                    assertThatExceptionOfType(RateLimitExceededException.class).isThrownBy(call::block);
                });
    }
}
