package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.AllOrNothing;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.store.Result;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Answers a call that the store has not, by the policies' outage rules, and sees to it that the store later agrees.
 *
 * <p>The answer given here stands. If the store has not run the call, it is owed what was admitted. If it answers late,
 * it is owed the difference. If the reply is lost, the call is taken to have run, so that nothing is charged twice.
 */
final class Unanswered {

    private final Call call;
    private final CompletableFuture<List<Result>> fate;

    /** See {@link NoAnswerException#fate}. */
    Unanswered(Call call, CompletableFuture<List<Result>> fate) {
        this.call = call;
        this.fate = fate;
    }

    /** Returns a result for each acquire. The changes that the call carried from a backlog have been counted already. */
    CompletableFuture<List<Result>> answer(List<Change> carried) {
        carried.forEach(this::returnToBacklog);
        call.changes().forEach(this::count);
        var unused = fate.thenAccept(late ->
                late.forEach(result -> localOf(result.request()).warnings.keep(result)));
        return AllOrNothing.execute(
                new Call(List.of(), call.acquires()),
                each -> each,
                part -> CompletableFuture.completedFuture(decide(part)));
    }

    private void returnToBacklog(Change change) {
        if (change instanceof Change.Settle settle) {
            unlessRun(settle, () -> localOf(change).oweAsIs(change));
        } else if (change instanceof Change.Reset) {
            localOf(change).oweAsIs(change);
        }
    }

    private void count(Change change) {
        LocalKeys local = localOf(change);
        if (change instanceof Change.Settle settle) {
            long at = local.settle(settle);
            unlessRun(settle, () -> local.oweSettlement(settle, at));
        } else if (change instanceof Change.Charge charge) {
            local.count(charge);
            var unused = fate.whenComplete((late, error) -> {
                if (error != null && NotRunException.isIn(error)) {
                    local.oweStanding(charge);
                } else if (error != null) {
                    // Under its own id, because the store may have had it.
                    local.oweAsIs(charge);
                }
            });
        } else if (change instanceof Change.Reset) {
            local.forget(change.key());
            local.oweAsIs(change);
        }
    }

    private void unlessRun(Change.Settle settle, Runnable owe) {
        var unused = fate.whenComplete((late, error) -> {
            if (error != null && NotRunException.isIn(error)) {
                owe.run();
            } else if (error != null) {
                release(settle.grant());
            }
        });
    }

    private List<Result> decide(Call equalAcquires) {
        return equalAcquires.acquires().stream().map(this::decide).toList();
    }

    private Result decide(Acquire request) {
        // A hold made here has an id of its own, so that releasing the one that the store may have leaves it alone.
        // Warnings are left to the store, or each instance would give one.
        Result here = SharedKeyspace.of(request).inOutage(request.withoutStore());
        // Here the request may have become a mere check, after another one refused. The store was still asked to take.
        for (int i = 0;
                request.intent() != Acquire.Intent.PEEK && i < call.acquires().size();
                i++) {
            Acquire sent = call.acquires().get(i);
            if (sent.takes()
                    && sent.keyspace() == request.keyspace()
                    && sent.key().equals(request.key())) {
                followUp(here, i);
            }
        }
        return here;
    }

    private void followUp(Result here, int position) {
        var unused = fate.whenComplete((late, error) -> {
            if (error == null) {
                reconcile(here, late.get(position));
            } else if (!NotRunException.isIn(error)) {
                release(Result.of(call.acquires().get(position), here.decision()));
            } else if (here.isGrant()) {
                localOf(here.request()).oweGrant(here);
            }
        });
    }

    private static void reconcile(Result here, Result there) {
        LocalKeys local = localOf(here.request());
        long kept = here.isGrant() && here.request().hold() == 0 ? here.permits() : 0;
        if (there.isGrant() && kept < there.permits()) {
            local.oweAsIs(new Change.Settle(there, kept));
        }
        if (here.isGrant() && (!there.isGrant() || kept == 0)) {
            local.oweGrant(here);
        }
    }

    /** Ends a hold that the store may have, which would otherwise keep others waiting until it lapses. */
    private static void release(Result result) {
        if (result.request().hold() != 0) {
            localOf(result.request()).oweAsIs(LocalKeys.release(result));
        }
    }

    private static LocalKeys localOf(Operation operation) {
        return SharedKeyspace.of(operation).local;
    }
}
