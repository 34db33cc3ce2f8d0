package dev.ratelimit.spring.engine;

import dev.ratelimit.Decision;
import dev.ratelimit.spring.KeyUsage;
import dev.ratelimit.spring.KeyedRateLimiter;
import dev.ratelimit.spring.Reservation;
import dev.ratelimit.spring.engine.PaidClaims.Kind;
import dev.ratelimit.spring.store.Keyspace;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A policy as code uses it. */
public final class PolicyLimiter implements KeyedRateLimiter {
    private final Policy policy;
    private final Policies all;
    private final boolean normalizes;

    PolicyLimiter(Policy policy, Policies all) {
        this.policy = policy;
        this.all = all;
        this.normalizes = policy.spec().key().has(KeyPart.Kind.PARAM);
    }

    private String spell(String key) {
        return normalizes ? policy.spec().key().normalize(key) : key;
    }

    @Override
    public boolean tryAcquire(String given, long permits) {
        String key = spell(given);
        Tier tier = policy.tierInCode(key);
        long now = policy.clock.epochNanos();
        long wait = policy.tryAcquire(key, tier, permits, now);
        if (wait == Keyspace.UNDECIDED) {
            return decide(key, tier, permits).allowed();
        }
        if (wait > 0 && policy.countRefusal(key, policy.mayBeSecret(key), tier, Mode.ENFORCE, now, wait)) {
            policy.announce(
                    key,
                    policy.keys()
                            .look(key, tier.limits(), permits, 0)
                            .decision()
                            .refusedFor(wait));
        }
        return wait == 0;
    }

    @Override
    public Decision decide(String given, long permits) {
        String key = spell(given);
        return decide(key, policy.tierInCode(key), permits);
    }

    private Decision decide(String key, Tier tier, long permits) {
        Claim claim = claim(key, tier, permits, 0);
        if (permits > 0) {
            decide(claim, Waiting.ON_THREAD);
            endAtOnce(claim);
        }
        Decision decision = permits > 0 || claim.isUnlimited()
                ? claim.decision()
                : policy.keys().look(key, tier.limits(), 0, 0).decision();
        return claim.isEnforced() ? decision : new Decision(true, decision.epochNanos(), 0, decision.quotas());
    }

    /** Nothing will tell when this call ends, so it only needed a slot to be free. */
    private static void endAtOnce(Claim claim) {
        if (claim.holdsSlot()) {
            new PaidClaims(List.of(claim), Kind.NON_BLOCKING).close();
        }
    }

    @Override
    public boolean tryAcquire(String key, long permits, Duration maxWait) throws InterruptedException {
        Claim claim = await(claim(key, permits, maxWait), Waiting.ON_THREAD);
        endAtOnce(claim);
        return !claim.refuses();
    }

    @Override
    public void acquire(String key, long permits) throws InterruptedException {
        while (true) {
            Claim claim = await(claim(key, permits, PolicyKeys.ONE_YEAR), Waiting.UNCOUNTED);
            endAtOnce(claim);
            Decision decision = claim.decision();
            if (!claim.refuses()) {
                return;
            } else if (decision.storeUnavailable()) {
                throw claim.toException();
            } else if (!decision.retryable()) {
                throw new IllegalArgumentException(
                        permits + " permits can never be granted under rate limit policy '" + policy.name() + "'");
            }
            policy.clock.sleepUntil(policy.clock.epochNanos() + decision.waitNanos());
        }
    }

    @Override
    public Reservation reserve(String key, long permits) {
        Claim claim = claim(key, estimate(permits), Duration.ZERO);
        decide(claim, Waiting.ON_THREAD);
        return reservation(claim, Kind.BLOCKING);
    }

    @Override
    public Reservation reserve(String key, long permits, Duration maxWait) throws InterruptedException {
        return reservation(await(claim(key, estimate(permits), maxWait), Waiting.ON_THREAD), Kind.BLOCKING);
    }

    @Override
    public CompletionStage<Reservation> reserveAsync(String given, long permits, Duration maxWait) {
        String key = spell(given);
        return AsyncReservation.of(
                all.newAdmission(),
                claim(key, policy.tierAsKnown(key), estimate(permits), nanos(maxWait)),
                Admission.CALL_THREADS);
    }

    /** Reserves the policy's cost within its own {@code max-wait}. Closing the result does not wait for the store. */
    public Reservation reserveAsConfigured(String given) throws InterruptedException {
        String key = spell(given);
        return reservation(await(claimAsConfigured(key, policy.tierInCode(key)), Waiting.ON_THREAD), Kind.NON_BLOCKING);
    }

    /** Reserves as {@link #reserveAsConfigured} does, in the manner of {@link #reserveAsync}. */
    public CompletableFuture<Reservation> reserveAsyncAsConfigured(String given, Executor afterWait) {
        String key = spell(given);
        return AsyncReservation.of(all.newAdmission(), claimAsConfigured(key, policy.tierAsKnown(key)), afterWait);
    }

    private Claim claimAsConfigured(String key, Tier tier) {
        return claim(key, tier, policy.spec().cost(), policy.maxWait(tier.limits()));
    }

    /** A cost of 0 always fits, so an estimate of 0 would get past a quota that is spent. */
    private static long estimate(long permits) {
        return permits == 0 ? 1 : permits;
    }

    private static Reservation reservation(Claim claim, Kind kind) {
        if (claim.refuses()) {
            throw claim.toException();
        }
        return new PaidClaims(List.of(claim), kind);
    }

    private Claim claim(String given, long permits, Duration maxWait) {
        String key = spell(given);
        return claim(key, policy.tierInCode(key), permits, nanos(maxWait));
    }

    private static long nanos(Duration maxWait) {
        return Math.max(0, Math.min(TimeUnit.NANOSECONDS.convert(maxWait), PolicyKeys.ONE_YEAR.toNanos()));
    }

    private Claim claim(String key, Tier tier, long permits, long maxWait) {
        if (permits < 0) {
            throw new IllegalArgumentException("Permits must not be negative, but were " + permits);
        }
        return new Claim(policy, key, policy.mayBeSecret(key), tier, permits, maxWait, true);
    }

    private @Nullable Claim decide(Claim claim, Waiting waiting) {
        return BlockingDecision.decide(new Stage(List.of(claim), all.waitingRoom, waiting));
    }

    private Claim await(Claim claim, Waiting waiting) throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        if (decide(claim, waiting) != null && Thread.interrupted()) {
            throw new InterruptedException();
        }
        return claim;
    }

    @Override
    public void charge(String given, long permits) {
        String key = spell(given);
        policy.keys().charge(key, policy.tierInCode(key), permits);
    }

    @Override
    public void grant(String given, long permits) {
        String key = spell(given);
        policy.keys().grant(key, policy.tierInCode(key), permits);
    }

    @Override
    public void block(String given, Duration duration) {
        String key = spell(given);
        policy.keys().block(key, policy.tierInCode(key), duration);
    }

    /** Blocks a key without waiting for the store. This instance's later calls still reach the store after it. */
    public void sendBlock(String given, Duration duration) {
        String key = spell(given);
        var unused =
                policy.keys().blocking(key, policy.tierAsKnown(key), duration).execute();
    }

    @Override
    public KeyUsage usage(String given) {
        String key = spell(given);
        Tier tier = policy.tierInCode(key);
        Mode mode = policy.mode();
        if (mode == Mode.OFF) {
            return new KeyUsage(tier.name(), true, List.of());
        }
        PolicyKeys.State state = policy.keys().inspect(key, tier);
        return new KeyUsage(tier.name(), mode == Mode.SHADOW || state.decision().allowed(), state.quotas());
    }

    @Override
    public void reset(String key) {
        policy.keys().reset(spell(key));
    }
}
