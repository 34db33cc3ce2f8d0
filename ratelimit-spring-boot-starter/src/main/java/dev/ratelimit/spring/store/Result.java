package dev.ratelimit.spring.store;

import dev.ratelimit.Decision;
import org.jspecify.annotations.Nullable;

/**
 * A store's answer to an {@link Acquire}, with all that headers and {@code Retry-After} need.
 *
 * @param permits the permits granted, a lease included
 * @param held the key's permits that are held. The quotas count them as used.
 * @param payer tells the store the state that answered from one made after a reset
 * @param spending what the key has spent, if a shared store gave this answer
 */
public record Result(
        Acquire request,
        Status status,
        Decision decision,
        long permits,
        long held,
        @Nullable Object payer,
        @Nullable Spending spending,
        Notes notes) {

    /** The wait given when no limit says how long: permits are held, the queue is full, or a store is down. */
    public static final long NOMINAL_WAIT = 1_000_000_000;

    /** What became of an acquire. */
    public enum Status {
        /** The permits were taken or held. */
        GRANTED,
        /** The permits are there, and were not taken. */
        FITS,
        /** The key is within its limit, but others hold the permits or the caller cannot queue for them. */
        BUSY,
        /** The key is over its limit or banned, or the store is out of reach and the policy denies. */
        REFUSED
    }

    /**
     * What few keys have to report.
     *
     * @param crossed whether this is the one answer that tells of the key's use reaching {@link Acquire#warnAt}
     * @param credit what is left of its credit
     * @param fromCredit how many of the permits the credit paid for
     */
    public record Notes(boolean banned, boolean crossed, Credit credit, long fromCredit) {
        public static final Notes NONE = new Notes(false, false, Credit.NONE, 0);

        /** Returns notes, without allocating if there is nothing to report. */
        public static Notes of(boolean banned, boolean crossed, Credit credit, long fromCredit) {
            return banned || crossed || credit.until() > 0 ? new Notes(banned, crossed, credit, fromCredit) : NONE;
        }

        public Notes crossing() {
            return new Notes(banned, true, credit, fromCredit);
        }
    }

    /** Creates a result that was worked out on this instance, with nothing to note. */
    public Result(Acquire request, Status status, Decision decision, long permits, long held, @Nullable Object payer) {
        this(request, status, decision, permits, held, payer, null, Notes.NONE);
    }

    /** Returns a result that grants nothing, and knows of no holds. */
    public static Result of(Acquire request, Decision decision) {
        return new Result(request, decision.allowed() ? Status.FITS : Status.REFUSED, decision, 0, 0, null);
    }

    /** Returns whether there are permits to settle. */
    public boolean isGrant() {
        return status == Status.GRANTED;
    }

    /** Returns whether this keeps the rest of its call from being granted. */
    public boolean refusesCall() {
        return !decision.allowed() && request.intent() == Acquire.Intent.TAKE;
    }

    /** Returns what is left of this grant once it has been refunded, given a later look at its key. */
    public Result refunded(Result later) {
        Decision fits = new Decision(true, later.decision.epochNanos(), 0, later.decision.quotas());
        Notes afterwards = notes.crossed ? later.notes.crossing() : later.notes;
        return new Result(request, Status.FITS, fits, 0, later.held, null, later.spending, afterwards);
    }

    /** Returns this grant as if another state had made it. */
    public Result paidBy(@Nullable Object other) {
        return new Result(request, status, decision, permits, held, other, spending, notes);
    }

    public Result with(Decision other) {
        return new Result(request, status, other, permits, held, payer, spending, notes);
    }

    public Result with(Notes other) {
        return new Result(request, status, decision, permits, held, payer, spending, other);
    }

    /** Returns a grant that stands for this hold's permits once they have been charged, given a look at its key just then. */
    public Result charged(Result later) {
        // Without a store, nothing tells when they were charged.
        Decision at = later.decision.quotas().isEmpty() ? decision : later.decision;
        Notes paid = Notes.of(
                false, false, later.notes.credit, Math.min(permits, notes.fromCredit + notes.credit.permits()));
        return new Result(later.request, Status.GRANTED, at, permits, later.held, later.payer, null, paid);
    }
}
