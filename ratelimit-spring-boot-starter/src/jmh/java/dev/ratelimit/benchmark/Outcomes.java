package dev.ratelimit.benchmark;

import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** Fails a benchmark whose limiter did not do the work that its row claims. */
@State(Scope.Thread)
public class Outcomes {

    @Param("true")
    public boolean admitted;

    private long calls;
    private long surprises;

    boolean check(boolean outcome) {
        calls++;
        if (outcome != admitted) {
            surprises++;
        }
        return outcome;
    }

    @TearDown(Level.Trial)
    public void verify() {
        if (surprises > calls / 100) {
            throw new IllegalStateException(surprises + " of " + calls + " calls had the wrong outcome");
        }
    }
}
