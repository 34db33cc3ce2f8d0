package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.support.Syntax;
import java.util.BitSet;
import java.util.List;

/** The outcomes that a policy counts. Permits are held until the outcome is known, and released after any other. */
public final class CountOnly {

    private final List<String> items;
    private final BitSet statuses = new BitSet();
    private boolean authFailure;
    private boolean namesUnauthorized;

    /** Reads statuses such as {@code 401} and {@code 4xx}, and {@code auth-failure}. */
    public CountOnly(List<String> items) {
        this.items = items;
        for (String item : items) {
            String word = Syntax.canonical(item).replace(" ", "");
            if (word.equals("authfailure")) {
                authFailure = true;
            } else if (word.matches("[1-5](\\d\\d|xx)")) {
                namesUnauthorized |= word.equals("401");
                statuses.set(Integer.parseInt(word.replace('x', '0')), Integer.parseInt(word.replace('x', '9')) + 1);
            } else {
                throw new IllegalArgumentException(
                        "'" + item + "' is not an outcome. Use a status such as 401 or 4xx, or auth-failure.");
            }
        }
    }

    boolean counts(Outcome outcome) {
        return (authFailure && outcome.authFailure()) || (outcome.status() > 0 && statuses.get(outcome.status()));
    }

    /** Returns whether this is there to count requests that never get past authentication. */
    public boolean countsFailedLogins() {
        return authFailure || namesUnauthorized;
    }

    @Override
    public String toString() {
        return String.join(", ", items);
    }
}
