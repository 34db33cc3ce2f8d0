package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.engine.Admission;
import dev.ratelimit.spring.engine.AsyncRequest;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.engine.Outcome;
import dev.ratelimit.spring.engine.Request;
import org.jspecify.annotations.Nullable;

/** An admitted call, with what is left to do when its work ends: its true cost, its holds and its slots. */
final class CallInProgress {
    static final Outcome RETURNED = new Outcome(200, false);

    private final Rule[] rules;
    private final @Nullable Object[] arguments;
    private final Caller caller;
    private final Admission admission;
    private final boolean freesSlots;
    private final boolean settlesHolds;
    private volatile Outcome outcome = RETURNED;

    /**
     * Starts a call. Its holds go by the outcome of the request, or by its own where there is none to come.
     *
     * @param freesSlots false if they last as long as a request
     */
    CallInProgress(Rule[] rules, @Nullable Object[] arguments, Caller caller, Admission admission, boolean freesSlots) {
        this.rules = rules;
        this.arguments = arguments;
        this.caller = caller;
        this.admission = admission;
        this.freesSlots = freesSlots;
        Request request = caller.request();
        this.settlesHolds =
                admission.hasHolds() && !(request != null && request.admission().adopt(admission));
    }

    void succeeded(@Nullable Object value) {
        for (Rule rule : rules) {
            rule.settle(admission, arguments, value);
        }
    }

    void failed(Throwable failure) {
        outcome = new Outcome(500, caller.rejectsCredentials(failure));
        // The controller may recover from a publisher's error. A servlet request may be gone by now, and is not asked.
        if (caller.request() instanceof AsyncRequest request) {
            request.note(failure);
        }
    }

    /** Call this last, however the work has ended. */
    void end() {
        if (settlesHolds) {
            admission.settle(() -> outcome);
        }
        if (freesSlots) {
            admission.end();
        }
    }
}
