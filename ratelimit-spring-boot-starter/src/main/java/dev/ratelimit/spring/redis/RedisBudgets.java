package dev.ratelimit.spring.redis;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.Usage;
import dev.ratelimit.spring.redis.Leases.Lease;
import dev.ratelimit.spring.store.Budgets;
import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Intent;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.Terms;
import dev.ratelimit.spring.store.Verdict;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Budgets in Redis. A request is answered by the first that can: a lease, a recent refusal, Redis, the outage rule. */
final class RedisBudgets implements Budgets {

    private final Terms terms;
    private final RedisStore store;
    private final String prefix;
    private final Ledger ledger;
    private final @Nullable Leases leases;

    /** What counts during an outage, by fingerprint. Null unless each instance is then to enforce the limit alone. */
    private final @Nullable Budgets local;

    RedisBudgets(Terms terms, RedisStore store, Ledger ledger, @Nullable Leases leases, @Nullable Budgets local) {
        this.terms = terms;
        this.store = store;
        this.prefix = store.names.policy(terms.policy());
        this.ledger = ledger;
        this.leases = leases;
        this.local = local;
    }

    @Override
    public long tryTake(String key, Limits limits, long cost, long now) {
        if (leases != null && leases.spend(Fingerprint.ifLong(key), limits, cost, now) != null) {
            return 0;
        }
        return Budgets.super.tryTake(key, limits, cost, now);
    }

    @Override
    public Verdict decide(String key, Limits limits, long cost, long maxWait, Intent intent) {
        if (leases != null && intent != Intent.LOOK) {
            long now = store.time.epochNanos();
            Lease lease = leases.spend(Fingerprint.ifLong(key), limits, cost, now);
            if (lease != null) {
                return lease.verdict(cost, now);
            }
        }
        return answer(key, new Question(limits, cost, maxWait, intent), intent != Intent.LOOK);
    }

    @Override
    public Verdict glance(String key, Limits limits, long cost, long maxWait) {
        return answer(key, new Question(limits, cost, maxWait, Intent.LOOK), true);
    }

    @Override
    public boolean expectsRefusal(String key, Limits limits, long cost, long maxWait, Intent intent) {
        return !limits.canFit(cost) || store.recent.hasRefused(name(key), new Question(limits, cost, maxWait, intent));
    }

    private Verdict answer(String key, Question question, boolean mayRecall) {
        if (!question.limits().canFit(0)) {
            return withoutUsage(question);
        }
        String name = name(key);
        Decision recalled = mayRecall ? store.recent.recall(name, question) : null;
        if (recalled != null) {
            // So the other policies of a refused request share the call that rechecks its refusal.
            if (question.intent() == Intent.LOOK && store.recent.claimRenewal(name, question)) {
                ledger.lookInPassing(name, question);
            }
            return () -> recalled;
        }
        try {
            return leases == null || question.intent() == Intent.LOOK
                    ? verdict(name, ledger.ask(name, question, 0))
                    : leases.ask(Fingerprint.ifLong(key), name, question, answer -> verdict(name, answer));
        } catch (OutOfReachException e) {
            store.status.failures.increment();
            return inOutage(name, question);
        }
    }

    private Verdict verdict(String name, Answer answer) {
        boolean took = answer.decision().allowed() && answer.question().intent() != Intent.LOOK;
        return took ? new Grant(name, answer) : answer::decision;
    }

    /** Refuses a cost that can never fit, which takes no knowledge of the key. */
    private Verdict withoutUsage(Question question) {
        Decision never = new Usage().look(question.limits(), question.cost(), store.time.epochNanos());
        return () -> never;
    }

    private Verdict inOutage(String name, Question question) {
        Decision refusal = store.recent.standingRefusal(name, question);
        if (!question.limits().canFit(question.cost())) {
            return withoutUsage(question);
        } else if (refusal != null) {
            return () -> refusal;
        } else if (local != null) {
            String key = name.substring(prefix.length());
            store.handover.carryOver(name, local, key);
            return local.decide(key, question.limits(), question.cost(), question.maxWait(), question.intent());
        }
        return terms.onFailure() == OnStoreFailure.ALLOW
                ? () -> Decision.UNLIMITED
                : new Unavailable(new Decision(false, store.time.epochNanos(), SOON, List.of()));
    }

    @Override
    public void reset(String key) {
        String name = name(key);
        if (local != null) {
            local.reset(Fingerprint.of(key));
        }
        store.nowOrAfterOutage(() -> ledger.reset(name));
        dropLeases(name);
        store.recent.forget(name);
        store.handover.forget(name);
    }

    @Override
    public void resetAll() {
        if (local != null) {
            local.resetAll();
        }
        store.nowOrAfterOutage(() -> store.deleteAll(terms.policy()));
        dropLeases(prefix);
        store.recent.forgetAll(prefix);
        store.handover.forgetAll(prefix);
    }

    private void dropLeases(String start) {
        if (leases != null) {
            leases.drop(start);
        }
    }

    private String name(String key) {
        return prefix.concat(Fingerprint.of(key));
    }

    @Override
    public String find(String keyOrFingerprint) {
        return keyOrFingerprint;
    }

    @Override
    public TimeSource clock() {
        return store.time;
    }

    @Override
    public long keys() {
        return local == null ? 0 : local.keys();
    }

    @Override
    public long evictions() {
        return local == null ? 0 : local.evictions();
    }

    private record Unavailable(Decision decision) implements Verdict {

        @Override
        public boolean storeUnavailable() {
            return true;
        }
    }

    private final class Grant implements Verdict {

        private final String name;
        private final Answer answer;

        Grant(String name, Answer answer) {
            this.name = name;
            this.answer = answer;
        }

        @Override
        public Decision decision() {
            return answer.decision();
        }

        @Override
        public void giveBack() {
            settle(answer.question().cost());
        }

        @Override
        public void keep() {
            if (terms.provisional()) {
                settle(0);
            }
        }

        /** Waits, so that the client's next request finds it done on any instance. It is not repeated if it fails. */
        private void settle(long returned) {
            try {
                store.gateway.await(name, ledger.settle(name, answer, returned));
            } catch (OutOfReachException e) {
                store.status.failures.increment();
            }
        }
    }
}
