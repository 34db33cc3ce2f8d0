package dev.ratelimit.spring.redis;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class RepliesTest {

    private final Replies replies = new Replies();

    private boolean polls() {
        AtomicInteger polls = new AtomicInteger();
        CompletableFuture<String> reply = new CompletableFuture<>() {
            @Override
            public boolean isDone() {
                polls.incrementAndGet();
                return super.isDone();
            }
        };
        reply.complete("reply");
        assertThat(replies.await(reply, Instances.AMPLE)).isEqualTo("reply");
        return polls.get() > 0;
    }

    @Test
    void aThreadStaysAwakeOnlyWhileRedisAnswersFast() {
        for (int i = 0; i < 20_000; i++) {
            replies.noteRoundTrip(Duration.ofNanos(50_000).toNanos());
        }
        assertThat(polls()).isTrue();

        replies.noteRoundTrip(Duration.ofMillis(1).toNanos());
        assertThat(polls()).isTrue();

        for (int i = 0; i < 100; i++) {
            replies.noteRoundTrip(Duration.ofMillis(1).toNanos());
        }
        assertThat(polls()).isFalse();
    }
}
