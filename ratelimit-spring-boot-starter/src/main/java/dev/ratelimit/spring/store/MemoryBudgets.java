package dev.ratelimit.spring.store;

import dev.ratelimit.Decision;
import dev.ratelimit.Decision.Quota;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import java.util.List;

/** Budgets in this instance's memory. A known key is decided without a lock, unless its permits are provisional. */
final class MemoryBudgets implements Budgets {

    private final Terms terms;
    private final TimeSource time;
    private final Accounts accounts;

    /** Whether a refusal is nothing but the limits' own arithmetic. */
    private final boolean plain;

    MemoryBudgets(Terms terms, TimeSource time, Accounts accounts) {
        this.terms = terms;
        this.time = time;
        this.accounts = accounts;
        this.plain = terms.banNanos() == 0 && !terms.provisional();
    }

    @Override
    public long tryTake(String key, Limits limits, long cost, long now) {
        String id = Fingerprint.ifLong(key);
        Account account = accounts.peek(id);
        if (account != null) {
            boolean banned = account.bannedUntil() > now;
            long wait = banned
                    ? Math.max(account.bannedUntil() - now, account.waitFor(limits, cost, now))
                    : account.tryTake(limits, cost, now, time);
            if ((plain || banned || wait == 0) && stands(id, account)) {
                return wait;
            }
        }
        return plain
                ? accounts.update(id, (current, later) -> current.tryTake(limits, cost, later, time))
                : Budgets.super.tryTake(key, limits, cost, now);
    }

    @Override
    public Verdict decide(String key, Limits limits, long cost, long maxWait, Intent intent) {
        String id = Fingerprint.ifLong(key);
        // Permits in flight are counted under the key's lock, together with their take.
        Account account = terms.provisional() ? null : accounts.peek(id);
        if (account != null) {
            Verdict verdict = decide(id, account, limits, cost, maxWait, intent, time.epochNanos());
            if (stands(id, account)) {
                return verdict;
            }
        }
        return accounts.update(id, (current, now) -> decide(id, current, limits, cost, maxWait, intent, now));
    }

    @Override
    public boolean expectsRefusal(String key, Limits limits, long cost, long maxWait, Intent intent) {
        Account account = accounts.peek(Fingerprint.ifLong(key));
        if (account == null) {
            return !limits.canFit(cost);
        }
        long now = time.epochNanos();
        return account.bannedUntil() > now || account.waitFor(limits, cost, now) > patience(maxWait, intent);
    }

    private static long patience(long maxWait, Intent intent) {
        return intent == Intent.QUEUE ? maxWait : 0;
    }

    /** Returns false if the account was evicted meanwhile. What it decided is then void, as its key may have another. */
    private boolean stands(String id, Account account) {
        return account.isCached() || accounts.update(id, (current, now) -> current == account);
    }

    private Verdict decide(
            String id, Account account, Limits limits, long cost, long maxWait, Intent intent, long now) {
        boolean banned = account.bannedUntil() > now;
        Decision decision = intent == Intent.LOOK || banned
                ? account.look(limits, cost, now)
                : account.take(limits, cost, patience(maxWait, intent), now, time);
        if (!decision.retryable()) {
            return () -> decision;
        }
        long beyondQueue = decision.waitNanos() - maxWait;
        if (banned) {
            return banned(decision, Math.max(account.bannedUntil() - now, beyondQueue));
        }
        if (intent == Intent.LOOK && beyondQueue <= 0) {
            return () -> new Decision(true, now, decision.waitNanos(), decision.quotas());
        }
        if (decision.allowed()) {
            if (terms.provisional()) {
                account.addInFlight(cost);
            }
            return new Grant(id, account, limits, cost, decision);
        }
        if (beyondQueue <= 0 || (account.inFlight() > 0 && decision.remaining() + account.inFlight() >= cost)) {
            return refused(decision, SOON);
        }
        if (terms.banNanos() == 0 || intent == Intent.LOOK) {
            return refused(decision, beyondQueue);
        }
        return banned(decision, Math.max(beyondQueue, account.ban(now, Math.max(terms.banNanos(), beyondQueue))));
    }

    private static Verdict refused(Decision decision, long wait) {
        Decision refusal = decision.refusedFor(wait);
        return () -> refusal;
    }

    private static Verdict banned(Decision decision, long wait) {
        List<Quota> empty = decision.quotas().stream()
                .map(quota -> new Quota(quota.limit(), 0, wait, Math.max(wait, quota.resetNanos())))
                .toList();
        Decision refusal = new Decision(false, decision.epochNanos(), wait, empty);
        return () -> refusal;
    }

    @Override
    public void reset(String key) {
        accounts.remove(Fingerprint.ifLong(key));
    }

    @Override
    public void resetAll() {
        accounts.keys().forEach(accounts::remove);
    }

    @Override
    public String find(String keyOrFingerprint) {
        if (!Fingerprint.is(keyOrFingerprint)) {
            return keyOrFingerprint;
        }
        return accounts.keys()
                .filter(key -> Fingerprint.of(key).equals(keyOrFingerprint))
                .findAny()
                .orElse(keyOrFingerprint);
    }

    @Override
    public TimeSource clock() {
        return time;
    }

    @Override
    public long keys() {
        return accounts.size();
    }

    @Override
    public long evictions() {
        return accounts.evictions();
    }

    /** Settles with the account that paid, so that one made after a reset gets nothing. */
    private final class Grant implements Verdict {

        private final String id;
        private final Account account;
        private final Limits limits;
        private final long cost;
        private final Decision decision;

        Grant(String id, Account account, Limits limits, long cost, Decision decision) {
            this.id = id;
            this.account = account;
            this.limits = limits;
            this.cost = cost;
            this.decision = decision;
        }

        @Override
        public Decision decision() {
            return decision;
        }

        @Override
        public void giveBack() {
            // In this order, a refusal in between still sees permits in flight and starts no ban.
            account.giveBack(limits, cost, decision, time.epochNanos());
            keep();
        }

        @Override
        public void keep() {
            if (terms.provisional()) {
                accounts.update(id, (current, now) -> {
                    account.addInFlight(-cost);
                    return current;
                });
            }
        }
    }
}
