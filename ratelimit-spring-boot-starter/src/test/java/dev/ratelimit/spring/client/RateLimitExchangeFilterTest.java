package dev.ratelimit.spring.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.support.Contexts;
import dev.ratelimit.spring.support.RedisServer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration;
import org.springframework.http.HttpStatus;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import org.springframework.web.reactive.function.client.WebClient;
import org.springframework.web.reactive.function.client.WebClientResponseException;
import org.springframework.web.reactive.function.client.support.WebClientAdapter;
import org.springframework.web.service.invoker.HttpServiceProxyFactory;
import reactor.core.Disposable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;

class RateLimitExchangeFilterTest extends OutgoingCallsContract {
    @Override
    String call(String policy) {
        return body(client(policy)).block();
    }

    @Override
    Class<? extends Exception> errorStatus() {
        return WebClientResponseException.class;
    }

    private static WebClient client(String policy) {
        return WebClient.builder()
                .baseUrl(url())
                .filter(new RateLimitExchangeFilter(limiters, policy))
                .build();
    }

    private static WebClient answering(ExchangeFunction provider) {
        return client("single").mutate().exchangeFunction(provider).build();
    }

    private static Mono<String> body(WebClient client) {
        return client.get().retrieve().bodyToMono(String.class);
    }

    private static long inFlight() {
        return app.bean(Policies.class).get("single").inFlight();
    }

    @Test
    void aDeclaredClientAndEachSubscriptionShareTheHostsBudget() {
        Provider declared = HttpServiceProxyFactory.builderFor(WebClientAdapter.create(client("provider")))
                .build()
                .createClient(Provider.class);
        Mono<String> call = body(client("provider"));

        assertThat(List.of(declared.call(), call.block())).containsOnly("ok");

        assertThatExceptionOfType(RateLimitExceededException.class).isThrownBy(call::block);
    }

    @Test
    void aSlotLastsUntilTheBodyHasBeenRead() {
        Flux<String> body = client("single")
                .get()
                .retrieve()
                .toEntityFlux(String.class)
                .block()
                .getBody();

        assertThat(inFlight()).isEqualTo(1);
        assertThat(body.blockLast()).isEqualTo("ok");
        assertThat(inFlight()).isZero();
    }

    @Test
    void aCallFindsTheSlotOfTheOneBeforeItFree() {
        WebClient client = client("single");
        Mono<?> calls = body(client)
                .then(client.get().retrieve().toBodilessEntity())
                .then(client.get().exchangeToMono(response -> Mono.just("unread")));

        assertThat(calls.repeat(2).count().block()).isEqualTo(3);
    }

    @Test
    void cancellingFreesTheSlotBeforeTheResponseAndDuringItsBody() {
        ClientResponse endless =
                ClientResponse.create(HttpStatus.OK).body(Flux.never()).build();
        for (Mono<ClientResponse> answer : List.of(Mono.<ClientResponse>never(), Mono.just(endless))) {
            Disposable call = body(answering(request -> answer)).subscribe();
            assertThat(inFlight()).isEqualTo(1);

            call.dispose();

            assertThat(inFlight()).isZero();
        }
    }

    @Test
    void aCallThatFailsFreesItsSlot() {
        WebClient failing = answering(request -> {
            throw new IllegalStateException("unreachable");
        });

        assertThatIllegalStateException().isThrownBy(body(failing)::block);
        assertThat(inFlight()).isZero();
    }

    @Test
    void aCallThatIsCancelledInTheQueueIsNeverSentAndPaysNothing() {
        call("patient");
        Disposable queued = body(client("patient")).subscribe();

        queued.dispose();

        await().untilAsserted(() -> assertThat(
                        limiters.policy("patient").decide(HOST, 1).retryAfter())
                .isEqualTo(Duration.ofMillis(100)));
        assertThat(calls).hasValue(1);
    }

    @Test
    void callsThatHaveWaitedGoOnInReactorsBoundedThreads() {
        Contexts.plain()
                .withPropertyValues("ratelimit.policies.one.limit=1 concurrent", "ratelimit.policies.one.max-wait=1m")
                .run(context -> {
                    RateLimiters own = context.getBean(RateLimiters.class);
                    Mono<String> thread = body(WebClient.builder()
                            .baseUrl(url())
                            .filter(new RateLimitExchangeFilter(own, "one"))
                            .exchangeFunction(request -> Mono.just(ClientResponse.create(HttpStatus.OK)
                                    .body(Thread.currentThread().getName())
                                    .build()))
                            .build());
                    CompletableFuture<List<String>> threads;
                    try (var unused = own.policy("one").reserve(HOST, 1)) {
                        threads = Flux.range(0, 20)
                                .flatMap(i -> thread)
                                .collectList()
                                .toFuture();
                    }

                    assertThat(threads.join()).hasSize(20).allMatch(name -> name.startsWith("boundedElastic"));
                });
    }

    @Test
    void aResponseThatAnotherFilterDropsDoesNotKeepItsSlotForever() {
        WebClient dropping = client("single")
                .mutate()
                .filters(all -> all.add(
                        0,
                        (request, next) ->
                                next.exchange(request).flatMap(response -> Mono.error(new IllegalStateException()))))
                .build();

        assertThatIllegalStateException().isThrownBy(() -> body(dropping).block());

        await().until(() -> {
            System.gc();
            return inFlight() == 0;
        });
    }

    @Test
    void theProvidersRefusalReachesItsCallerWhileTheStoreStandsStill() {
        try (RedisServer redis = RedisServer.start()) {
            Contexts.plain()
                    .withConfiguration(AutoConfigurations.of(DataRedisAutoConfiguration.class))
                    .withPropertyValues(redis.property(), "ratelimit.store=redis", "ratelimit.redis.timeout=1m")
                    .withPropertyValues("ratelimit.policies.provider.limit=9/min, 1 concurrent")
                    .run(context -> {
                        RateLimiters shared = context.getBean(RateLimiters.class);
                        Sinks.One<ClientResponse> answer = Sinks.one();
                        CompletableFuture<Integer> seen = WebClient.builder()
                                .baseUrl(url())
                                .filter(new RateLimitExchangeFilter(shared, "provider"))
                                .exchangeFunction(request -> answer.asMono())
                                .build()
                                .get()
                                .exchangeToMono(response ->
                                        Mono.just(response.statusCode().value()))
                                .toFuture();
                        await().until(() -> answer.currentSubscriberCount() == 1);
                        redis.freeze();

                        var unused = CompletableFuture.runAsync(
                                () -> answer.tryEmitValue(ClientResponse.create(HttpStatus.TOO_MANY_REQUESTS)
                                        .header("Retry-After", "120")
                                        .build()));

                        assertThat(seen).succeedsWithin(Duration.ofSeconds(10)).isEqualTo(429);
                        redis.thaw();
                        assertThat(shared.policy("provider").decide(HOST, 1).retryAfter())
                                .isGreaterThan(Duration.ofSeconds(60));
                    });
        }
    }

    @Test
    void withLimitingTurnedOffEveryCallIsSent() {
        Contexts.plain().withPropertyValues("ratelimit.enabled=false").run(context -> {
            WebClient client = WebClient.builder()
                    .baseUrl(url())
                    .filter(new RateLimitExchangeFilter(context.getBean(RateLimiters.class), "provider"))
                    .build();

            assertThat(body(client).repeat(2).count().block()).isEqualTo(3);
        });
    }
}
