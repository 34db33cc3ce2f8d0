package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.RateLimitExceededException;
import dev.ratelimit.spring.engine.Admission;
import dev.ratelimit.spring.engine.AsyncRequest;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.Claim;
import dev.ratelimit.spring.engine.CurrentCaller;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.Request;
import dev.ratelimit.spring.support.LogOnce;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.interceptor.ExposeInvocationInterceptor;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.scheduling.annotation.Async;

/** Admits or refuses the calls of one method. */
public final class LimitedMethod {

    static final Object[] NO_ARGUMENTS = {};

    final boolean isHandler;

    /** Whether its claims cannot be made until it is called. */
    final boolean needsCall;

    private final Policies policies;
    private final Supplier<Caller> callers;
    private final Rule[] rules;
    private final boolean hasActualCost;
    private final boolean readsCaller;
    private final LogOnce pooled = new LogOnce();
    private final Completion completion;

    /** False under {@code @Async}, whose executor has a thread for it and is where the method has to run. */
    private final boolean waitsWithoutThread;

    LimitedMethod(Policies policies, Supplier<Caller> callers, List<Rule> rules, Method method, boolean isHandler) {
        this.policies = policies;
        this.callers = callers;
        this.rules = rules.toArray(Rule[]::new);
        this.hasActualCost = rules.stream().anyMatch(rule -> rule.actualCost() != null);
        this.completion = new Completion(method);
        this.waitsWithoutThread = completion.isFuture
                && Stream.of(method, method.getDeclaringClass())
                        .noneMatch(each -> AnnotatedElementUtils.hasAnnotation(each, Async.class));
        this.readsCaller = rules.stream().anyMatch(rule -> rule.key().readsCaller());
        if (completion.publishers != null && !isHandler) {
            policies.expectDetachedCallers();
        }
        this.isHandler = isHandler;
        this.needsCall = !isHandler || rules.stream().anyMatch(Rule::needsCall);
    }

    List<Policy> policies() {
        return Stream.of(rules).map(Rule::policy).distinct().toList();
    }

    /** Decides the handler's call before its arguments are read, or throws the refusal. */
    public void prepay(Caller caller, Admission request) {
        Claim refusing = request.prepay(this, claims(caller, NO_ARGUMENTS));
        if (refusing != null) {
            request.withdraw();
            throw refusing.toException();
        }
    }

    /** Returns what completes when its claims can be made without waiting. */
    CompletableFuture<?> prepare(AsyncRequest request) {
        CompletableFuture<?> ready = CompletableFuture.completedFuture(true);
        for (Rule rule : rules) {
            ready = ready.thenCompose(earlier -> request.prepare(rule.policy(), rule.key()));
        }
        return ready;
    }

    /** Returns whether a call is made only when its result gets a subscriber, who tells it the request. */
    public boolean isDeferred() {
        return completion.publishers != null;
    }

    @Nullable
    @SuppressWarnings("FutureReturnValueIgnored") // The proxy hands a future on to the method's caller.
    Object invoke(MethodInvocation call) throws Throwable {
        Caller caller = callers.get();
        Request request = caller.request();
        if (isHandler && request != null && request.entersHandler(call.getMethod())) {
            return invokeHandler(call, caller, request);
        }
        if (completion.publishers != null && call instanceof ProxyMethodInvocation repeatable) {
            return invokePublisher(completion.publishers, repeatable, caller);
        }
        Claim lone = rules.length == 1 ? rules[0].claim(caller, call.getArguments()) : null;
        if (lone != null && !hasActualCost && lone.tryAcquire()) {
            return call.proceed();
        }
        List<Claim> claims = lone != null ? List.of(lone) : claims(caller, call.getArguments());
        if (waitsWithoutThread) {
            return invokeFuture(call, caller, claims);
        }
        Admission admission = policies.newAdmission();
        return answer(call, caller, admission, claims, admission.admit(claims));
    }

    /**
     * Each subscription is a call. The caller in its context goes first, as any request's thread may be the one that
     * signals. Otherwise the keys are those that were read now, if this thread knows a caller.
     */
    private Object invokePublisher(Publishers publishers, ProxyMethodInvocation call, Caller thread) {
        boolean readsNow = isKnown(thread)
                && Stream.of(rules).noneMatch(rule -> rule.policy().isOff());
        List<Claim> asked = readsNow ? claims(thread, call.getArguments()) : null;
        return publishers.defer(request -> preparation(call, request), (known, mayBlock) -> {
            Caller caller = known != null ? known : asked != null ? thread : callers.get();
            List<Claim> claims = known == null && asked != null
                    ? asked.stream().map(Claim::copy).toList()
                    : claims(caller, call.getArguments());
            if (readsCaller && !isKnown(caller)) {
                pooled.log(
                        "A limited publisher of rate limit policy '"
                                + rules[0].policy().name() + "' got a subscriber on a thread that "
                                + "knows no caller, and all such calls share one key. Take the key from an argument",
                        null);
            }
            return callAsync(call.invocableClone(), caller, claims, mayBlock, Publishers.AFTER_WAIT);
        });
    }

    private Publishers.Preparation preparation(ProxyMethodInvocation call, AsyncRequest request) {
        if (!isHandler || !request.entersHandler(call.getMethod())) {
            return new Publishers.Preparation(prepare(request), null);
        }
        return new Publishers.Preparation(
                new AsyncHandlerCall(this, request).prepay(call.getArguments()),
                () -> CurrentCaller.as(request, () -> invokeHandler(call.invocableClone(), request, request)));
    }

    private static boolean isKnown(Caller caller) {
        return caller.request() != null
                || caller.user() != null
                || !caller.address().equals(Caller.NO_ADDRESS);
    }

    private CompletableFuture<?> invokeFuture(MethodInvocation call, Caller caller, List<Claim> claims)
            throws Throwable {
        CompletableFuture<@Nullable Object> result = new CompletableFuture<>();
        AsyncCall made = callAsync(call, caller, claims, true, Admission.CALL_THREADS);
        Throwable thrown = made.returned.handle((returned, failure) -> failure).getNow(null);
        if (thrown != null && !(thrown instanceof RateLimitExceededException)) {
            // The method has run on this thread, and its caller expects what it throws.
            throw thrown;
        }
        var unused = result.whenComplete((value, failure) -> made.abandon());
        var unusedToo = made.returned.whenComplete((returned, failure) -> {
            if (returned instanceof CompletionStage<?> work) {
                Completion.relay(work, result, (value, itsFailure) -> {});
            } else if (failure != null) {
                result.completeExceptionally(failure);
            } else {
                result.complete(null);
            }
        });
        return result;
    }

    private AsyncCall callAsync(
            MethodInvocation call, Caller caller, List<Claim> claims, boolean mayBlock, Executor executor) {
        Admission admission = policies.newAdmission();
        return new AsyncCall(
                admission, claims, mayBlock, executor, refusing -> answer(call, caller, admission, claims, refusing));
    }

    private @Nullable Object answer(
            MethodInvocation call, Caller caller, Admission admission, List<Claim> claims, @Nullable Claim refusing)
            throws Throwable {
        return refusing == null
                ? run(call, caller, admission, admission.hasSlots())
                : refuse(call, refusing, fallback(claims, refusing));
    }

    private @Nullable Object run(MethodInvocation call, Caller caller, Admission admission, boolean freesSlots)
            throws Throwable {
        boolean hasHolds = admission.hasHolds();
        if (!freesSlots && !hasActualCost && !hasHolds) {
            return proceed(call);
        }
        CallInProgress inProgress = new CallInProgress(rules, call.getArguments(), caller, admission, freesSlots);
        Object returned;
        try {
            returned = proceed(call);
        } catch (Throwable failure) {
            Request request = caller.request();
            if (hasHolds && request != null) {
                // The controller may catch this, and the request would then never learn of it.
                request.note(failure);
            }
            inProgress.failed(failure);
            inProgress.end();
            throw failure;
        }
        return completion.follow(returned, inProgress);
    }

    /** A handler's claims join those of its request, which share their headers and are refunded if it is refused. */
    private @Nullable Object invokeHandler(MethodInvocation call, Caller caller, Request request) throws Throwable {
        AsyncRequest.Refused refused = request instanceof AsyncRequest async ? async.takeRefused(this) : null;
        if (refused != null) {
            request.handlerStarts();
            return refuse(call, refused.refusing(), fallback(refused.claims(), refused.refusing()));
        }
        Admission admission = request.admission();
        List<Claim> claims = admission.redeem(this) ? List.of() : claims(caller, call.getArguments());
        Claim refusing = admission.admit(claims);
        Fallback fallback = refusing == null ? null : fallback(claims, refusing);
        if (refusing != null && fallback == null) {
            admission.withdraw();
        } else {
            request.handlerStarts();
        }
        return refusing == null ? run(call, caller, admission, false) : refuse(call, refusing, fallback);
    }

    @Nullable
    Fallback fallback(List<Claim> claims, Claim refusing) {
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
    List<Claim> claims(Caller caller, @Nullable Object[] arguments) {
        List<Claim> claims = new ArrayList<>(rules.length);
        for (Rule rule : rules) {
            claims.add(rule.claim(caller, arguments));
        }
        return claims;
    }

    /** The proxy may have returned by now, and AspectJ advice further in looks for its call on the thread. */
    private @Nullable Object proceed(MethodInvocation call) throws Throwable {
        return completion.publishers != null || waitsWithoutThread
                ? ExposeInvocationInterceptor.INSTANCE.invoke(call)
                : call.proceed();
    }
}
