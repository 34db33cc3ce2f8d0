package dev.ratelimit.spring.reactive;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.admin.LiveChanges;
import dev.ratelimit.spring.admin.Polls;
import dev.ratelimit.spring.client.RateLimitExchangeFilter;
import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.Stack;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.blockhound.BlockHound;
import reactor.core.publisher.Mono;

/** Drives a WebFlux application in a JVM of its own, and prints each call that blocks an event loop. */
final class UnderBlockHound {

    static final String FINDING = "BLOCKED ";
    static final String CONTROL = "Now the control";

    private static final List<String> STORES = List.of("memory", "redis", "jdbc");
    private static final Map<String, String> POLICIES = Map.of(
            "hot", "limit=1000000/s",
            "window", "limit=20/h fixed-window;ban-for=1s",
            "queue", "limit=200/s leaky-bucket;max-wait=1m",
            "slots", "limit=2 concurrent;max-wait=1m",
            "holds", "limit=3/h;count-only=404",
            "keys", "limit=1/h;key=param:key;max-keys=20",
            "refund", "limit=1000/h");

    private UnderBlockHound() {}

    @RestController
    static class Handlers {
        private final RateLimiters limiters;

        /** Its provider is a stand-in, which answers on a thread that must not block. */
        private final WebClient client = WebClient.builder()
                .baseUrl("http://127.0.0.1")
                .exchangeFunction(request -> Mono.delay(Duration.ofMillis(1))
                        .map(later ->
                                ClientResponse.create(HttpStatus.OK).body("ok").build()))
                .build();

        Handlers(RateLimiters limiters) {
            this.limiters = limiters;
        }

        @GetMapping("/{store}/{kind}")
        Mono<String> any() {
            return Mono.delay(Duration.ofMillis(1)).thenReturn("ok");
        }

        @GetMapping("/{store}/refund")
        @RateLimited(value = "5/h", key = "path:store")
        String refusedAfterTheFilter() {
            return "ok";
        }

        @GetMapping("/redis/plain")
        @RateLimited(policy = "redis-queue", key = "#key.substring(0, 1)", actualCost = "2")
        String plain(@RequestParam String key) {
            return key;
        }

        @GetMapping("/jdbc/mono")
        @RateLimited(policy = "jdbc-slots", key = "#key.substring(0, 1)", actualCost = "2")
        Mono<String> mono(@RequestParam String key) {
            return Mono.just(key);
        }

        @GetMapping("/code/{store}/{kind}")
        Mono<String> inCode(@PathVariable String store, @PathVariable String kind) {
            return Mono.fromCompletionStage(
                            limiters.policy(store + "-" + kind).reserveAsync("a", 1, Duration.ofMinutes(1)))
                    .delayElement(Duration.ofMillis(1))
                    .doOnNext(reservation -> {
                        reservation.settle(2);
                        reservation.close();
                    })
                    .thenReturn("ok");
        }

        @GetMapping("/client/{store}/{kind}")
        Mono<String> outgoing(@PathVariable String store, @PathVariable String kind) {
            return client.mutate()
                    .filter(new RateLimitExchangeFilter(limiters, store + "-" + kind))
                    .build()
                    .get()
                    .retrieve()
                    .bodyToMono(String.class);
        }

        @GetMapping("/control")
        String control() {
            return String.valueOf(limiters.policy("redis-hot").tryAcquire("a"));
        }
    }

    public static void main(String[] arguments) {
        Set<String> findings = ConcurrentHashMap.newKeySet();
        // Lettuce counts its writers under a lock, for any reactive use of Redis, and holds that for no I/O.
        BlockHound.install(builder -> builder.allowBlockingCallsInside(
                        "io.lettuce.core.protocol.SharedLock", "incrementWriters")
                .blockingMethodCallback(method -> findings.add(method
                        + Stream.of(new Throwable().getStackTrace())
                                .limit(30)
                                .map(frame -> "\n    " + frame)
                                .collect(Collectors.joining()))));
        List<String> properties = new ArrayList<>(List.of(
                arguments[0],
                "ratelimit.jdbc.url=jdbc:h2:mem:loops",
                "ratelimit.redis.timeout=30s",
                "ratelimit.jdbc.timeout=30s",
                // Writing a line to the console blocks, as it does for any other logger.
                "logging.level.root=error"));
        List<String> paths = new ArrayList<>(List.of("/redis/plain", "/jdbc/mono"));
        for (String store : STORES) {
            Stream.of("/code/%s/queue", "/code/%s/slots", "/client/%s/queue", "/client/%s/slots")
                    .forEach(path -> paths.add(path.replace("%s", store)));
            POLICIES.forEach((kind, settings) -> {
                paths.add("/" + store + "/" + kind);
                for (String setting : (settings + ";store=" + store + ";paths=/" + store + "/" + kind).split(";", -1)) {
                    properties.add("ratelimit.policies." + store + "-" + kind + "." + setting);
                }
            });
        }
        try (TestApp app = TestApp.start(Stack.WEBFLUX, List.of(Handlers.class), properties.toArray(String[]::new))) {
            for (String path : paths) {
                Polls.run(app.bean(LiveChanges.class), 12);
                System.out.println(path + " " + flood(app, path));
            }
            findings.forEach(finding -> System.out.println(FINDING + finding));
            findings.clear();
            System.out.println(CONTROL);
            for (int i = 0; i < 20; i++) {
                app.get("/control");
            }
            findings.forEach(finding -> System.out.println(FINDING + finding));
        }
        System.exit(0);
    }

    /** Returns the statuses that eight clients get. */
    private static Set<Integer> flood(TestApp app, String path) {
        Set<Integer> statuses = new ConcurrentSkipListSet<>();
        ExecutorService clients = Executors.newFixedThreadPool(8);
        IntStream.range(0, 96)
                .mapToObj(i -> CompletableFuture.runAsync(
                        () -> statuses.add(app.get(path + "?key=" + i).statusCode()), clients))
                .toList()
                .forEach(CompletableFuture::join);
        clients.shutdown();
        return statuses;
    }
}
