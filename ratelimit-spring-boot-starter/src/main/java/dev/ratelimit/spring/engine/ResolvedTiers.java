package dev.ratelimit.spring.engine;

import dev.ratelimit.Algorithm;
import dev.ratelimit.spring.LimitResolver;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.KeyCache;
import dev.ratelimit.spring.support.LogOnce;
import dev.ratelimit.spring.support.LogText;
import dev.ratelimit.spring.support.Syntax;
import java.util.concurrent.TimeUnit;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** Asks the application's {@link LimitResolver} for one policy, and keeps what it has read within the heap bound. */
final class ResolvedTiers {
    private static final Log log = LogFactory.getLog(ResolvedTiers.class);
    private static final long KEPT_FOR = TimeUnit.HOURS.toNanos(1);
    private static final int BYTES_PER_LIMIT = 500;

    /** Enough for the grammar to refuse it as too long. */
    private static final int LONGEST_READ = 1001;

    private static final int LONGEST_LOGGED = 100;

    /** The resolver may look plans up through a limited bean or client, whose policy must not ask it in turn. */
    private static final ThreadLocal<boolean[]> IS_ASKING = ThreadLocal.withInitial(() -> new boolean[1]);

    private final Policy policy;
    private final LimitResolver resolver;
    private final LogOnce failed = new LogOnce();
    private final KeyCache<Answer> byText;

    ResolvedTiers(Policy policy, LimitResolver resolver, HeapBound bound) {
        this.policy = policy;
        this.resolver = resolver;
        this.byText = bound.newMinorCache(policy.clock, Answer::new);
    }

    /** Returns the tier that the application chooses for a key, or null for what is configured. */
    @Nullable
    Tier of(String key) {
        boolean[] isAsking = IS_ASKING.get();
        if (isAsking[0]) {
            return null;
        }
        String text;
        try {
            isAsking[0] = true;
            text = resolver.resolve(policy.name(), key);
        } catch (Exception e) {
            failed.log(
                    "The LimitResolver threw for rate limit policy '" + policy.name()
                            + "', so the configured limits apply",
                    e);
            return null;
        } finally {
            isAsking[0] = false;
        }
        return text == null || text.isBlank() ? null : tierOf(start(text, LONGEST_READ));
    }

    private @Nullable Tier tierOf(String text) {
        Algorithm unlessNamed = policy.algorithm();
        Answer known = byText.peek(text);
        if (known != null && known.readUnder == unlessNamed) {
            return known.tier;
        }
        Tier tier = read(text, unlessNamed);
        byText.update(text, (answer, now) -> answer.set(tier, unlessNamed, now + KEPT_FOR));
        return tier;
    }

    private @Nullable Tier read(String text, Algorithm unlessNamed) {
        Tier named = policy.tierNamed(Syntax.strip(text));
        try {
            return named != null ? named : policy.custom.with(policy.parse(text, unlessNamed, policy.custom));
        } catch (IllegalArgumentException e) {
            log.warn("The LimitResolver gave rate limit policy '" + policy.name() + "' "
                    + LogText.quoted(start(text, LONGEST_LOGGED))
                    + ", which is none of its tiers, so the configured limits apply. "
                    + LogText.plain(String.valueOf(e.getMessage())));
            return null;
        }
    }

    private static String start(String text, int length) {
        return text.substring(0, Math.min(text.length(), length));
    }

    /** What a text stands for, which is no tier if it is a bad one. */
    private static final class Answer implements KeyCache.Entry {

        private volatile @Nullable Tier tier;
        private volatile @Nullable Algorithm readUnder;
        private volatile long keptUntil;

        Answer set(@Nullable Tier read, Algorithm unlessNamed, long until) {
            tier = read;
            readUnder = unlessNamed;
            keptUntil = until;
            return this;
        }

        @Override
        public long mattersUntil() {
            return keptUntil;
        }

        @Override
        public boolean isProtected(long now) {
            return false;
        }

        @Override
        public int bytes() {
            Tier read = tier;
            return read == null ? 0 : BYTES_PER_LIMIT * read.limits().all().size();
        }
    }
}
