package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.engine.Admission;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.engine.Key;
import dev.ratelimit.spring.engine.KeyPart;
import dev.ratelimit.spring.engine.KeyPart.Kind;
import dev.ratelimit.spring.engine.Policy;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One annotation on one method, ready to use.
 *
 * @param expressions the key's expressions, by their text
 * @param route the value of the key part {@code route}
 * @param cost null for the policy's
 * @param actualCost null if the cost is final
 * @param maxWaitNanos null for the policy's
 */
record Rule(
        Policy policy,
        Key key,
        Map<String, MethodExpression> expressions,
        String route,
        @Nullable Cost cost,
        @Nullable MethodExpression actualCost,
        @Nullable Long maxWaitNanos,
        @Nullable Fallback fallback) {

    interface Cost {
        long of(@Nullable Object[] arguments);
    }

    record FixedCost(long permits) implements Cost {
        @Override
        public long of(@Nullable Object[] arguments) {
            return permits;
        }
    }

    /**
     * Returns whether a claim has to wait for the call. The application's resolvers may need what binding sets up, reading
     * a parameter would use up a form's body, and permits paid for calls that never happen must not cause a ban.
     */
    boolean needsCall() {
        boolean readsArguments =
                !expressions.isEmpty() || !(cost == null || cost instanceof FixedCost) || fallback != null;
        boolean asksResolver = key.has(Kind.BEAN) || policy.spec().hasTiers();
        boolean couldBan =
                !policy.spec().options().bans().isEmpty() && policy.spec().countOnly() == null;
        return readsArguments || asksResolver || couldBan || key.has(Kind.PARAM);
    }

    Claim claim(Caller caller, @Nullable Object[] arguments) {
        if (policy.isOff()) {
            return policy.noClaim();
        }
        long permits = cost == null ? policy.spec().cost() : cost.of(arguments);
        return policy.claim(caller, key, part -> read(part, caller, arguments), permits, maxWaitNanos);
    }

    /** Settles a call at its true cost, if that can be worked out. */
    void settle(Admission admission, @Nullable Object[] arguments, @Nullable Object result) {
        if (actualCost != null) {
            actualCost.asActualCost(arguments, result).ifPresent(permits -> admission.settle(policy, permits));
        }
    }

    private @Nullable String read(KeyPart part, Caller caller, @Nullable Object[] arguments) {
        return switch (part.kind()) {
            case ROUTE -> route;
            case EXPRESSION ->
                Objects.requireNonNull(expressions.get(part.name())).asKey(arguments);
            default -> caller.read(part);
        };
    }
}
