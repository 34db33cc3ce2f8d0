package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.store.Acquire;
import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Change;
import dev.ratelimit.spring.store.Operation;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * A call that was under way when its connection ended, and by which the count of its key may therefore err. It is seen
 * in the instance, as a proxy cannot know what was written to a closing socket, or which replies were read.
 */
record LostCall(int instance, String fingerprint, long at) {

    static final String MARK = "lost ";

    /** Returns the calls that a failed batch has lost. */
    static Stream<LostCall> of(int instance, List<Call> calls, Throwable error) {
        return calls.stream()
                .filter(call -> !hasNotRun(error))
                .flatMap(call -> Stream.<Operation>concat(call.changes().stream(), call.acquires().stream()))
                .filter(LostCall::mayMiscount)
                .map(lost -> new LostCall(instance, lost.key(), Attempt.now()));
    }

    private static boolean hasNotRun(Throwable error) {
        return Stream.iterate(error, Objects::nonNull, Throwable::getCause).anyMatch(NotRunException.class::isInstance);
    }

    /** A catch-up charge is sent again, and taking or releasing a hold charges nothing. They excuse no error. */
    private static boolean mayMiscount(Operation operation) {
        if (operation instanceof Change.Settle settle) {
            return settle.grant().request().hold() == 0 || settle.permits() > 0;
        }
        return operation instanceof Acquire request && request.takes() && request.hold() == 0;
    }

    String line() {
        return MARK + instance + " " + fingerprint + " " + at;
    }

    static LostCall parse(String line) {
        String[] words = line.split(" ", -1);
        return new LostCall(Integer.parseInt(words[1]), words[2], Long.parseLong(words[3]));
    }
}
