package dev.ratelimit.spring.store;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * All that one stage of a request wants from its stores. The changes run first, in order. The acquires then succeed
 * together or not at all, and no two of those that take permits have the same key.
 */
public record Call(List<Change> changes, List<Acquire> acquires) {

    /** Returns a call with one acquire. */
    public static Call of(Acquire acquire) {
        return new Call(List.of(), List.of(acquire));
    }

    /** Returns a call with one change. */
    public static Call of(Change change) {
        return new Call(List.of(change), List.of());
    }

    /** Returns a call that settles grants, and whose results say for each what its key has left afterwards. */
    public static Call settling(List<Change.Settle> settlements) {
        List<Acquire> peeks = new ArrayList<>(settlements.size());
        for (Change.Settle settle : settlements) {
            int warnAt = settle.permits() > 0 ? settle.grant().request().warnAt() : 0;
            peeks.add(Acquire.look(settle.keyspace(), settle.key(), settle.limits(), warnAt));
        }
        return new Call(List.copyOf(settlements), peeks);
    }

    /** Runs this, with one call to each store that it names. Returns a result for each acquire. */
    public CompletableFuture<List<Result>> execute() {
        return AllOrNothing.execute(
                this, Call::storeOf, part -> storeOf(part.first()).execute(part));
    }

    /** Runs this, and waits for its results. An interrupt is kept for later, or permits could be left taken. */
    public List<Result> await() {
        return size() == 0 ? List.of() : storeOf(first()).await(execute());
    }

    private static Store storeOf(Operation operation) {
        return operation.keyspace().store;
    }

    /** Returns the first operation. */
    public Operation first() {
        return operation(0);
    }

    /** Returns the operation at a position in the order in which they run. */
    public Operation operation(int position) {
        return position < changes.size() ? changes.get(position) : acquires.get(position - changes.size());
    }

    /** Returns how much work this is for a store: its operations, and the entries of its charges. */
    public int weight() {
        int weight = size();
        for (int i = 0; i < changes.size(); i++) {
            weight += changes.get(i) instanceof Change.Charge charge
                    ? charge.spending().entries().size()
                    : 0;
        }
        return weight;
    }

    /** Returns the number of operations. */
    public int size() {
        return changes.size() + acquires.size();
    }
}
