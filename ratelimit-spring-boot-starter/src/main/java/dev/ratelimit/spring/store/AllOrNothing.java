package dev.ratelimit.spring.store;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Runs a call that no one atomic step can span, such as one over two stores or two nodes of a cluster. It asks the parts
 * side by side, and refunds what they granted if one refuses.
 */
public final class AllOrNothing {

    private final Function<Operation, Object> partOf;
    private final Function<Call, CompletableFuture<List<Result>>> ask;
    private final Function<Call, CompletableFuture<List<Result>>> settle;
    private final @Nullable Result[] results;

    /** A share of the call, and where its acquires stand in the whole. */
    private record Part(List<Change> changes, List<Acquire> acquires, List<Integer> positions) {

        Part() {
            this(new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
        }

        Round round() {
            Round round = Round.OTHERS;
            for (Acquire acquire : acquires) {
                if (acquire.takes() && acquire.maxWaitNow() > 0) {
                    return Round.QUEUES;
                }
                round = acquire.takes() && acquire.keyspace().options.isForSlots() ? Round.SLOTS : round;
            }
            return round;
        }
    }

    /**
     * The parts of a round are asked side by side. Slots come first, or the permits of callers that find none could start
     * a ban or a warning before they are refunded. A place in a queue cannot always be refunded, so it comes last.
     */
    private enum Round {
        SLOTS,
        OTHERS,
        QUEUES
    }

    private AllOrNothing(
            Call call,
            Function<Operation, Object> partOf,
            Function<Call, CompletableFuture<List<Result>>> ask,
            Function<Call, CompletableFuture<List<Result>>> settle) {
        this.partOf = partOf;
        this.ask = ask;
        this.settle = settle;
        this.results = new Result[call.acquires().size()];
    }

    /**
     * Returns a result for each acquire.
     *
     * @param partOf gives equal values for the operations that can run in one atomic step
     * @param ask runs such a step
     */
    public static CompletableFuture<List<Result>> execute(
            Call call, Function<Operation, Object> partOf, Function<Call, CompletableFuture<List<Result>>> ask) {
        // A grant made in an outage belongs to the local store, so each refund goes wherever its grant says.
        return execute(call, partOf, ask, Call::execute);
    }

    private static CompletableFuture<List<Result>> execute(
            Call call,
            Function<Operation, Object> partOf,
            Function<Call, CompletableFuture<List<Result>>> ask,
            Function<Call, CompletableFuture<List<Result>>> settle) {
        if (call.size() == 0) {
            return CompletableFuture.completedFuture(List.of());
        }
        for (int i = 1; i < call.size(); i++) {
            if (!partOf.apply(call.operation(i)).equals(partOf.apply(call.first()))) {
                return new AllOrNothing(call, partOf, ask, settle).run(call);
            }
        }
        return ask.apply(call);
    }

    /**
     * Runs a call on states that are at hand, key by key. The future is complete.
     *
     * @param onOneKey runs the operations of one key
     */
    public static CompletableFuture<List<Result>> keyByKey(Call call, Function<Call, List<Result>> onOneKey) {
        return execute(
                call,
                Operation::target,
                part -> CompletableFuture.completedFuture(onOneKey.apply(part)),
                refunds -> keyByKey(refunds, onOneKey));
    }

    private CompletableFuture<List<Result>> run(Call call) {
        Map<Object, Part> parts = new LinkedHashMap<>();
        Function<Operation, Part> find = each -> parts.computeIfAbsent(partOf.apply(each), unused -> new Part());
        call.changes().forEach(change -> find.apply(change).changes.add(change));
        for (int i = 0; i < results.length; i++) {
            Part part = find.apply(call.acquires().get(i));
            part.acquires.add(call.acquires().get(i));
            part.positions.add(i);
        }
        return askAll(parts.values(), Round.SLOTS)
                .thenCompose(done -> askAll(parts.values(), Round.OTHERS))
                .thenCompose(done -> askAll(parts.values(), Round.QUEUES))
                .thenCompose(done -> isRefused() ? refund() : CompletableFuture.completedFuture(null))
                .thenApply(done -> List.of(results));
    }

    private CompletableFuture<?> askAll(Collection<Part> parts, Round round) {
        CompletableFuture<?> all = CompletableFuture.completedFuture(null);
        for (Part part : parts) {
            if (part.round() == round) {
                // Memory answers at once, so after its refusal the later parts take nothing.
                if (isRefused()) {
                    part.acquires.replaceAll(Acquire::withoutTaking);
                }
                all = CompletableFuture.allOf(
                        all, ask.apply(new Call(part.changes, part.acquires)).thenAccept(answers -> {
                            for (int i = 0; i < answers.size(); i++) {
                                results[part.positions.get(i)] = answers.get(i);
                            }
                        }));
            }
        }
        return all;
    }

    private boolean isRefused() {
        for (Result result : results) {
            if (result != null && result.refusesCall()) {
                return true;
            }
        }
        return false;
    }

    private CompletableFuture<?> refund() {
        List<Result> all = List.of(results);
        List<Change.Settle> refunds = all.stream()
                .filter(Result::isGrant)
                .map(grant -> new Change.Settle(grant, 0))
                .toList();
        return settle.apply(Call.settling(refunds)).thenAccept(afterwards -> {
            Iterator<Result> later = afterwards.iterator();
            Arrays.setAll(results, i -> all.get(i).isGrant() ? all.get(i).refunded(later.next()) : all.get(i));
        });
    }
}
