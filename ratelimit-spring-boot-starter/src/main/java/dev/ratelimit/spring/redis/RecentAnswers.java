package dev.ratelimit.spring.redis;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Expiry;
import dev.ratelimit.Decision;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Intent;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The refusals and looks that Redis answered lately, so that a client who keeps trying costs it one call a second. That
 * call is what notices a reset or a refund made by another instance; those made by this one count at once.
 */
final class RecentAnswers {

    private static final long RECHECK = Budgets.SOON;

    /** For answers that no wait ends. Longer than {@link #RECHECK}, so that they serve while one caller rechecks. */
    private static final long SHELF_LIFE = 2 * RECHECK;

    private static final int QUESTIONS_PER_KEY = 8;

    private final TimeSource time;
    private final Cache<String, List<Memo>> byKey;

    RecentAnswers(TimeSource time, long heapBytes) {
        this.time = time;
        byKey = Caffeine.newBuilder()
                .executor(Runnable::run)
                .ticker(time::epochNanos)
                .maximumWeight(heapBytes / Answer.BYTES)
                .weigher((String key, List<Memo> memos) -> memos.size())
                .expireAfter(Expiry.writing((String key, List<Memo> memos) -> Duration.ofNanos(
                        memos.stream().mapToLong(Memo::until).max().orElseThrow() - time.epochNanos())))
                .build();
    }

    void note(String key, Answer answer) {
        if (answer.decision().allowed() && answer.question().intent() != Intent.LOOK) {
            forget(key);
            return;
        }
        long now = time.epochNanos();
        long life = switch (answer.status()) {
            case REFUSED -> answer.standsFor();
            case SOON -> Math.min(answer.standsFor(), SHELF_LIFE);
            case ALLOWED, NEVER -> SHELF_LIFE;
            case OUTDATED -> 0;
        };
        Memo memo = new Memo(answer, now, now + life, new AtomicLong(now + RECHECK), new AtomicBoolean());
        byKey.asMap()
                .merge(
                        key,
                        List.of(memo),
                        (older, latest) -> Stream.concat(
                                        latest.stream(), older.stream().filter(memo::leavesStanding))
                                .limit(QUESTIONS_PER_KEY)
                                .toList());
    }

    /** Returns the answer that still stands, or null if the caller is to ask Redis. Only one caller a second is. */
    @Nullable
    Decision recall(String key, Question question) {
        Memo memo = find(key, question);
        if (memo == null) {
            return null;
        }
        long now = time.epochNanos();
        long due = memo.recheckAt.get();
        return now >= due && memo.recheckAt.compareAndSet(due, now + RECHECK) ? null : memo.at(now);
    }

    /** Returns true to one caller, once an answer is halfway to its recheck. */
    boolean claimRenewal(String key, Question question) {
        Memo memo = find(key, question);
        return memo != null
                && time.epochNanos() - memo.since >= RECHECK / 2
                && memo.renewing.compareAndSet(false, true);
    }

    boolean hasRefused(String key, Question question) {
        Memo memo = find(key, question);
        return memo != null && !memo.answer.decision().allowed();
    }

    /** Returns the longest refusal still standing that would cover a question, for when Redis cannot be asked. */
    @Nullable
    Decision standingRefusal(String key, Question question) {
        long now = time.epochNanos();
        Memo longest = null;
        for (Memo memo : memos(key)) {
            Question refused = memo.answer.question();
            if (memo.answer.status() == Answer.Status.REFUSED
                    && refused.limits().equals(question.limits())
                    && refused.cost() <= question.cost()
                    && refused.maxWait() >= question.maxWait()
                    && (longest == null || memo.until > longest.until)) {
                longest = memo;
            }
        }
        return longest == null ? null : longest.at(now);
    }

    private @Nullable Memo find(String key, Question question) {
        for (Memo memo : memos(key)) {
            if (memo.answer.question().equals(question)) {
                return memo.until > time.epochNanos() ? memo : null;
            }
        }
        return null;
    }

    private List<Memo> memos(String key) {
        List<Memo> memos = byKey.getIfPresent(key);
        return memos == null ? List.of() : memos;
    }

    /** Returns whether there was anything to forget. */
    boolean forget(String key) {
        return byKey.asMap().remove(key) != null;
    }

    void forgetAll(String prefix) {
        byKey.asMap().keySet().removeIf(key -> key.startsWith(prefix));
    }

    void tidy() {
        byKey.cleanUp();
    }

    private record Memo(Answer answer, long since, long until, AtomicLong recheckAt, AtomicBoolean renewing) {

        @Nullable
        Decision at(long now) {
            return now < until ? answer.after(now - since, 0) : null;
        }

        boolean leavesStanding(Memo older) {
            return older.until > since && !older.answer.question().equals(answer.question());
        }
    }
}
