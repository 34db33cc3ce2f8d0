package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.engine.Admission;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.engine.Outcome;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/** Admits or refuses the calls of one method. */
public final class LimitedMethod {

    private static final Outcome RETURNED = new Outcome(200, false);
    private static final Object[] NO_ARGUMENTS = {};

    final boolean isHandler;

    /** Whether its claims cannot be made until it is called. */
    final boolean needsCall;

    private final Policies policies;
    private final Supplier<Caller> callers;
    private final Rule[] rules;

    LimitedMethod(Policies policies, Supplier<Caller> callers, List<Rule> rules, boolean isHandler) {
        this.policies = policies;
        this.callers = callers;
        this.rules = rules.toArray(Rule[]::new);
        this.isHandler = isHandler;
        this.needsCall = !isHandler || rules.stream().anyMatch(Rule::needsCall);
    }

    /** Decides the handler's call before its arguments are read, or throws the refusal. */
    public void prepay(Caller caller, Admission request) {
        Claim refusing = request.prepay(this, claims(caller, NO_ARGUMENTS));
        if (refusing != null) {
            request.withdraw();
            throw refusing.toException();
        }
    }

    @Nullable
    Object invoke(MethodInvocation call) throws Throwable {
        Caller caller = callers.get();
        Request request = caller.request();
        if (isHandler && request != null && request.entersHandler(call.getMethod())) {
            return invokeHandler(call, caller, request);
        }
        Claim lone = rules.length == 1 ? rules[0].claim(caller, call.getArguments()) : null;
        if (lone != null && lone.tryAcquire()) {
            return call.proceed();
        }
        List<Claim> claims = lone != null ? List.of(lone) : claims(caller, call.getArguments());
        Admission admission = policies.newAdmission();
        Claim refusing = admission.admit(claims);
        return refusing == null ? proceed(call, caller, admission) : refuse(call, refusing, fallback(claims, refusing));
    }

    /** A handler's claims join those of its request, which share their headers and are refunded if it is refused. */
    private @Nullable Object invokeHandler(MethodInvocation call, Caller caller, Request request) throws Throwable {
        Admission admission = request.admission();
        List<Claim> claims = admission.redeem(this) ? List.of() : claims(caller, call.getArguments());
        Claim refusing = admission.admit(claims);
        Fallback fallback = refusing == null ? null : fallback(claims, refusing);
        if (refusing != null && fallback == null) {
            admission.withdraw();
        } else {
            request.handlerStarts();
        }
        return refusing == null ? proceed(call, caller, admission) : refuse(call, refusing, fallback);
    }

    private @Nullable Fallback fallback(List<Claim> claims, Claim refusing) {
        return rules[claims.indexOf(refusing)].fallback();
    }

    private static @Nullable Object refuse(MethodInvocation call, Claim refusing, @Nullable Fallback fallback)
            throws Throwable {
        if (fallback == null) {
            throw refusing.toException();
        }
        return fallback.call(call, refusing.toException());
    }

    /** Returns a claim for each rule, in order. */
    private List<Claim> claims(Caller caller, @Nullable Object[] arguments) {
        List<Claim> claims = new ArrayList<>(rules.length);
        for (Rule rule : rules) {
            claims.add(rule.claim(caller, arguments));
        }
        return claims;
    }

    /** Holds are settled by the outcome of the request, or by that of the call where there is none to come. */
    private static @Nullable Object proceed(MethodInvocation call, Caller caller, Admission admission)
            throws Throwable {
        if (!admission.hasHolds()) {
            return call.proceed();
        }
        Request request = caller.request();
        boolean settledByRequest = request != null && request.admission().adopt(admission);
        Outcome outcome = RETURNED;
        try {
            return call.proceed();
        } catch (Throwable failure) {
            if (request != null) {
                // The controller may catch this, and the request would then never learn of it.
                request.note(failure);
            }
            outcome = new Outcome(500, caller.rejectsCredentials(failure));
            throw failure;
        } finally {
            if (!settledByRequest) {
                Outcome known = outcome;
                admission.settle(() -> known);
            }
        }
    }
}
