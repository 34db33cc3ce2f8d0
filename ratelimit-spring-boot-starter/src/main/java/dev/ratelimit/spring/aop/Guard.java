package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.policy.Admission;
import dev.ratelimit.spring.policy.Caller;
import dev.ratelimit.spring.policy.Claim;
import dev.ratelimit.spring.policy.Mode;
import dev.ratelimit.spring.policy.Outcome;
import dev.ratelimit.spring.policy.Policies;
import java.util.List;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/** Admits or refuses the calls of one method. */
final class Guard {

    private static final Outcome RETURNED = new Outcome(200, false);
    private static final Object[] NO_ARGUMENTS = {};

    private final Policies policies;
    private final Supplier<Caller> callers;
    private final Rule[] rules;
    private final boolean onHandler;
    private final boolean needsCall;

    Guard(Policies policies, Supplier<Caller> callers, List<Rule> rules, boolean onHandler) {
        this.policies = policies;
        this.callers = callers;
        this.rules = rules.toArray(Rule[]::new);
        this.onHandler = onHandler;
        this.needsCall = !onHandler || rules.stream().anyMatch(Rule::needsCall);
    }

    boolean isOnHandler() {
        return onHandler;
    }

    /** Throws the refusal that the handler's call is set to meet, if that can be known without the call. */
    void refuseEarly() {
        if (needsCall) {
            return;
        }
        Caller caller = callers.get();
        Admission admission = caller.admission();
        if (admission == null) {
            return;
        }
        for (Rule rule : rules) {
            if (rule.policy().mode() != Mode.OFF) {
                admission.add(rule.claim(caller, NO_ARGUMENTS));
            }
        }
        RateLimitExceededException refusal = admission.refuseOrPutOff();
        if (refusal != null) {
            admission.withdraw();
            throw refusal;
        }
    }

    @Nullable
    Object invoke(MethodInvocation invocation) throws Throwable {
        Caller caller = callers.get();
        Admission requestAdmission = onHandler ? caller.enterHandler(invocation.getMethod()) : null;
        Admission admission = requestAdmission;
        for (Rule rule : rules) {
            if (rule.policy().mode() != Mode.OFF) {
                Claim claim = rule.claim(caller, invocation.getArguments());
                if (requestAdmission == null && rules.length == 1 && claim.takeAtOnce()) {
                    break;
                }
                admission = admission != null ? admission : policies.newAdmission();
                admission.add(claim);
            }
        }
        return admission == null
                ? invocation.proceed()
                : admit(invocation, admission, caller, requestAdmission != null);
    }

    private @Nullable Object admit(MethodInvocation invocation, Admission admission, Caller caller, boolean ofRequest)
            throws Throwable {
        RateLimitExceededException refusal = admission.admit();
        Fallback fallback = refusal == null ? null : fallbackFor(refusal);
        if (refusal != null && fallback == null) {
            if (ofRequest) {
                admission.withdraw();
            }
            throw refusal;
        }
        if (ofRequest) {
            caller.handlerStarts();
        }
        if (refusal != null && fallback != null) {
            return fallback.call(invocation, refusal);
        }
        return admission.isProvisional()
                ? proceedProvisionally(invocation, admission, caller, ofRequest)
                : invocation.proceed();
    }

    private static @Nullable Object proceedProvisionally(
            MethodInvocation invocation, Admission admission, Caller caller, boolean ofRequest) throws Throwable {
        boolean settledByRequest = ofRequest || caller.settleLater(admission.claims());
        Outcome outcome = RETURNED;
        try {
            return invocation.proceed();
        } catch (Throwable failure) {
            // The controller may catch this, and the request would then never learn of it.
            caller.note(failure);
            outcome = new Outcome(500, caller.rejectsCredentials(failure));
            throw failure;
        } finally {
            if (!settledByRequest) {
                admission.settle(outcome);
            }
        }
    }

    private @Nullable Fallback fallbackFor(RateLimitExceededException refusal) {
        for (Rule rule : rules) {
            if (rule.policy().name().equals(refusal.policy())) {
                return rule.fallback();
            }
        }
        return null;
    }
}
