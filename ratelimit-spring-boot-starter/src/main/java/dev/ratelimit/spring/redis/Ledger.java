package dev.ratelimit.spring.redis;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.redis.Answer.Status;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Terms;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;

/**
 * One policy's accounts in Redis: the operations of {@code batch.lua}, by a key's name in Redis. Each goes to Redis or
 * fails with {@link OutOfReachException}, and keeps the recent answers up to date.
 */
final class Ledger {

    private static final byte SETTLE = 3;
    private static final byte RESET = 4;

    private final Terms terms;
    private final Batcher batcher;
    private final RecentAnswers recent;
    private final Handover handover;
    private final TimeSource time;
    private final byte[] noRule;

    /** By identity, as a tier's limits are one object until they are changed. */
    private final Cache<Limits, byte[]> rules =
            Caffeine.newBuilder().executor(Runnable::run).weakKeys().build();

    Ledger(Terms terms, Batcher batcher, RecentAnswers recent, Handover handover, TimeSource time) {
        this.terms = terms;
        this.batcher = batcher;
        this.recent = recent;
        this.handover = handover;
        this.time = time;
        this.noRule = Rule.pack(terms, Limits.NONE, 0, 0);
    }

    /** Decides, and takes up to {@code lease} permits on top of the cost if they are to spare. */
    Answer ask(String key, Question question, long lease) {
        Limits limits = question.limits();
        byte[] rule = rule(question);
        Answer answer = ask(key, question, lease, rule);
        while (answer.status() == Status.OUTDATED) {
            rule = Rule.pack(terms, limits, answer.decision().epochNanos(), question.maxWait());
            rules.put(limits, rule);
            answer = ask(key, question, lease, rule);
        }
        return answer;
    }

    /** Renews the recent answer to a look with the next call, and causes no call of its own. */
    void lookInPassing(String key, Question look) {
        byte[] rule = rule(look);
        batcher.ride(key, rule, request(look, 0), reply -> read(key, look, rule, reply));
    }

    private byte[] rule(Question question) {
        return rules.get(question.limits(), limits -> Rule.pack(terms, limits, time.epochNanos(), question.maxWait()));
    }

    private Answer ask(String key, Question question, long lease, byte[] rule) {
        return batcher.call(key, rule, request(question, lease), reply -> read(key, question, rule, reply));
    }

    private static ByteBuffer request(Question question, long lease) {
        byte operation = switch (question.intent()) {
            case LOOK -> 0;
            case TAKE -> 1;
            case QUEUE -> 2;
        };
        return request(operation, question.cost(), Rule.micros(question.maxWait()), (double) lease, 0);
    }

    private Answer read(String key, Question question, byte[] rule, ByteBuffer reply) {
        Answer answer = Answer.read(question, rule, reply);
        recent.note(key, answer);
        if (terms.onFailure() == OnStoreFailure.LOCAL) {
            handover.note(key, answer);
        }
        return answer;
    }

    /** Ends a grant's time in flight and returns some of its permits, without waiting for the reply. */
    CompletableFuture<Boolean> settle(String key, Answer grant, long returned) {
        Decision decision = grant.decision();
        long taken = grant.question().cost() + grant.leased();
        ByteBuffer request = request(
                SETTLE,
                taken,
                (double) returned,
                grant.serial(),
                2 + decision.quotas().size());
        request.putDouble(Rule.micros(decision.epochNanos()));
        request.putDouble(Rule.micros(decision.epochNanos() - decision.waitNanos()));
        for (Quota quota : decision.quotas()) {
            request.putDouble(Rule.micros(decision.epochNanos() + quota.resetNanos()));
        }
        return batcher.submit(key, grant.rule(), request, reply -> {
            if (returned > 0) {
                handover.forget(key);
            }
            return recent.forget(key);
        });
    }

    void reset(String key) {
        batcher.call(key, noRule, request(RESET, 0, 0, 0, 0), reply -> recent.forget(key));
    }

    /** After the cost, a decision has its longest wait and its lease; a settlement, what returns and the serial. */
    private static ByteBuffer request(byte operation, long cost, double second, double third, int more) {
        return Batcher.buffer(1 + (3 + more) * Double.BYTES)
                .put(operation)
                .putDouble((double) cost)
                .putDouble(second)
                .putDouble(third);
    }
}
