package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.KeyUsage;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.Reservation;
import dev.ratelimit.spring.admin.LiveChanges;
import dev.ratelimit.spring.admin.Polls;
import dev.ratelimit.spring.admin.Setting;
import dev.ratelimit.spring.support.Contexts;
import dev.ratelimit.spring.support.RedisServer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import reactor.core.Disposable;
import reactor.core.publisher.Mono;

class ReserveAsyncTest {
    private static final Duration SOON = Duration.ofSeconds(10);
    private static final Duration MINUTE = Duration.ofMinutes(1);

    private final ApplicationContextRunner runner =
            Contexts.plain().withPropertyValues("ratelimit.policies.tokens.limit=1000/day, 1 concurrent");

    private static KeyedRateLimiter tokens(ApplicationContext context) {
        return context.getBean(RateLimiters.class).policy("tokens");
    }

    private static CompletableFuture<Reservation> reserve(ApplicationContext context, long permits, Duration maxWait) {
        return tokens(context).reserveAsync("acme", permits, maxWait).toCompletableFuture();
    }

    /** Returns the permits and the slots that are left. */
    private static List<Long> left(ApplicationContext context) {
        return tokens(context).usage("acme").quotas().stream()
                .map(KeyUsage.Quota::remaining)
                .toList();
    }

    /** From docs/plans.md. */
    Mono<String> generate(KeyedRateLimiter tokens, String customer, Mono<String> answer) {
        return Mono.using(
                () -> tokens.reserveAsync(customer, 500, Duration.ofMinutes(1)),
                pending -> Mono.fromCompletionStage(pending)
                        .flatMap(reservation -> answer.doOnNext(text -> reservation.settle(text.length()))),
                pending -> pending.thenAccept(Reservation::close));
    }

    @Test
    void aMonoPaysItsTrueCostAndFreesItsSlotHoweverItEnds() {
        runner.run(context -> {
            generate(tokens(context), "acme", Mono.just("four")).block();
            assertThat(left(context)).containsExactly(996L, 1L);

            Disposable running = generate(tokens(context), "acme", Mono.never()).subscribe();
            assertThat(left(context)).containsExactly(496L, 0L);
            running.dispose();
            assertThat(left(context)).containsExactly(496L, 1L);
        });
    }

    @Test
    void aRefusalFailsTheStageAndAMistakeIsThrown() {
        runner.run(context -> {
            assertThat(reserve(context, 1001, MINUTE))
                    .failsWithin(SOON)
                    .withThrowableThat()
                    .withCauseInstanceOf(RateLimitExceededException.class);
            assertThatIllegalArgumentException().isThrownBy(() -> reserve(context, -1, MINUTE));
            assertThat(left(context)).containsExactly(1000L, 1L);
        });
    }

    @Test
    void itCompletesWhenItsTurnHasCome() {
        runner.withPropertyValues("ratelimit.policies.tokens.limit=1/30s").run(context -> {
            reserve(context, 1, MINUTE).join();

            CompletableFuture<Reservation> queued = reserve(context, 1, MINUTE);

            assertThat(queued).isNotDone();
            context.getBean(ManualTimeSource.class).advance(Duration.ofSeconds(30));
            assertThat(queued).succeedsWithin(SOON);
        });
    }

    @Test
    void aCancelledWaiterLeavesTheSlotToTheNext() {
        runner.run(context -> {
            Reservation first = reserve(context, 1, MINUTE).join();
            CompletableFuture<Reservation> cancelled = reserve(context, 10, MINUTE);
            CompletableFuture<Reservation> next = reserve(context, 100, MINUTE);

            cancelled.cancel(false);
            first.close();

            assertThat(next).succeedsWithin(SOON);
            await().untilAsserted(() -> assertThat(left(context)).containsExactly(899L, 0L));
        });
    }

    @Test
    void aTimeoutInTheQueueGivesBackThePermitsAndTheSlot() {
        runner.withPropertyValues("ratelimit.policies.tokens.limit=2/min, 1 concurrent")
                .run(context -> {
                    reserve(context, 2, MINUTE).join().close();
                    CompletableFuture<Reservation> queued = reserve(context, 1, MINUTE);
                    assertThat(left(context)).containsExactly(0L, 0L);

                    var unused = queued.orTimeout(1, TimeUnit.MILLISECONDS);

                    await().untilAsserted(() -> assertThat(left(context)).containsExactly(0L, 1L));
                    assertThat(tokens(context).decide("acme", 1).retryAfter()).hasSeconds(30);
                });
    }

    @Test
    void nothingWaitsForAStoreThatStandsStillAndALateGrantIsGivenBack() {
        try (RedisServer redis = RedisServer.start()) {
            on(redis).run(context -> {
                Reservation first = reserve(context, 500, MINUTE).join();
                redis.freeze();

                assertTimeoutPreemptively(SOON, () -> {
                    first.settle(7);
                    first.close();
                    assertThat(reserve(context, 100, MINUTE).cancel(false)).isTrue();
                });

                redis.thaw();
                await().during(Duration.ofMillis(200))
                        .untilAsserted(() -> assertThat(left(context)).containsExactly(993L, 1L));
            });
        }
    }

    @Test
    void anIdleInstanceLearnsOfALiveChangeFirstAndDoesNotWaitForIt() {
        try (RedisServer redis = RedisServer.start()) {
            ApplicationContextRunner shared = on(redis);
            shared.run(idle -> {
                Polls.run(idle.getBean(LiveChanges.class), 20);
                shared.run(busy -> {
                    Policy tokens = busy.getBean(Policies.class).get("tokens");
                    busy.getBean(LiveChanges.class)
                            .make(Map.of(new Setting.TierLimit(tokens, tokens.tierOf("acme")), "5000/day"), "a test");
                });
                redis.freeze();

                CompletableFuture<Reservation> large =
                        assertTimeoutPreemptively(SOON, () -> reserve(idle, 2000, Duration.ZERO));

                redis.thaw();
                assertThat(large).succeedsWithin(SOON);
            });
        }
    }

    private ApplicationContextRunner on(RedisServer redis) {
        return runner.withConfiguration(AutoConfigurations.of(DataRedisAutoConfiguration.class))
                .withPropertyValues(redis.property(), "ratelimit.store=redis", "ratelimit.redis.timeout=1m");
    }

    @Test
    void withLimitingTurnedOffEverythingIsGranted() {
        runner.withPropertyValues("ratelimit.enabled=false")
                .run(context ->
                        assertThat(reserve(context, 5000, Duration.ZERO)).isCompleted());
    }
}
