package dev.ratelimit.spring.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.http.HttpHeaders;
import org.springframework.http.client.SimpleClientHttpRequestFactory;
import org.springframework.web.client.HttpStatusCodeException;
import org.springframework.web.client.ResourceAccessException;
import org.springframework.web.client.RestClient;
import org.springframework.web.client.RestTemplate;
import org.springframework.web.client.support.RestClientAdapter;
import org.springframework.web.service.invoker.HttpServiceProxyFactory;

class RateLimitInterceptorTest extends OutgoingCallsContract {
    @Override
    String call(String policy) {
        return client(policy).get().retrieve().body(String.class);
    }

    @Override
    Class<? extends Exception> errorStatus() {
        return HttpStatusCodeException.class;
    }

    private static RestClient client(String policy) {
        return RestClient.builder()
                .requestFactory(new SimpleClientHttpRequestFactory())
                .baseUrl(url())
                .requestInterceptor(new RateLimitInterceptor(limiters, policy))
                .build();
    }

    @Test
    @SuppressWarnings("removal") // Applications still use RestTemplate.
    void allKindsOfClientShareTheHostsBudget() {
        RestTemplate template = new RestTemplate();
        template.getInterceptors().add(new RateLimitInterceptor(limiters, "provider"));
        Provider declared = HttpServiceProxyFactory.builderFor(RestClientAdapter.create(client("provider")))
                .build()
                .createClient(Provider.class);

        assertThat(List.of(template.getForObject(url(), String.class), declared.call()))
                .containsOnly("ok");

        assertThatExceptionOfType(RateLimitExceededException.class)
                .isThrownBy(declared::call)
                .matches(RateLimitExceededException::outgoing);
        assertThat(calls).hasValue(2);
    }

    @Test
    void aDateIsReadByTheProvidersClock() {
        HttpHeaders headers = new HttpHeaders();
        headers.add("Date", "Sun, 06 Nov 1994 08:49:37 GMT");
        headers.add("Retry-After", "Sun Nov 06 08:51:07 1994");

        assertThat(RetryAfter.of(headers)).hasValue(Duration.ofSeconds(90));
    }

    @Test
    void aSlotLastsUntilTheBodyIsClosedOrTheCallHasFailed() throws IOException {
        Policy policy = app.bean(Policies.class).get("provider");
        try (InputStream body = client("provider").get().exchange((request, response) -> response.getBody(), false)) {
            assertThat(body.read()).isEqualTo('o');
            assertThat(policy.inFlight()).isEqualTo(1);
        }
        assertThat(policy.inFlight()).isZero();

        RestClient failing = client("provider")
                .mutate()
                .requestInterceptor((request, body, next) -> {
                    throw new IOException("unreachable");
                })
                .build();
        assertThatExceptionOfType(ResourceAccessException.class)
                .isThrownBy(() -> failing.get().retrieve().toBodilessEntity());
        assertThat(policy.inFlight()).isZero();
    }
}
