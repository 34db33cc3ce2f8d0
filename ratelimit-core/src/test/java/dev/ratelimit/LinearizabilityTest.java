package dev.ratelimit;

import java.util.concurrent.atomic.AtomicInteger;
import org.jetbrains.lincheck.datastructures.ModelCheckingOptions;
import org.jetbrains.lincheck.datastructures.Operation;
import org.jetbrains.lincheck.datastructures.Validate;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Lincheck switches threads at every shared read and write, and fails if an outcome matches no order of whole calls.
 * The {@code stress} profile searches much longer.
 */
public class LinearizabilityTest {

    private static final boolean LONG = Boolean.getBoolean("stress");

    @ParameterizedTest
    @ValueSource(classes = {Bucket.class, Window.class, TwoLimits.class})
    void racingTakesRefundsAndLimitChangesActOneAtATime(Class<?> subject) {
        new ModelCheckingOptions()
                .iterations(LONG ? 20 : 3)
                .invocationsPerIteration(LONG ? 1000 : 60)
                .threads(LONG ? 3 : 2)
                .actorsBefore(0)
                .actorsPerThread(2)
                .actorsAfter(0)
                // Above the length of the back-off, which would otherwise be mistaken for a livelock.
                .loopBound(1000)
                .check(subject);
    }

    /** A client with one permit taken and one left under the small limit, on a stopped clock. */
    public abstract static class Subject {

        private static final long NOW = Client.START.getEpochSecond() * 1_000_000_000;
        private static final TimeSource STOPPED = () -> NOW;

        final Usage usage = new Usage();
        private final AtomicInteger held = new AtomicInteger(1);
        private final Limits small;
        private final Limits large;
        private final Decision first;

        Subject(Limits small, Limits large) {
            this.small = small;
            this.large = large;
            this.first = usage.take(small, 1, 0, NOW, STOPPED);
        }

        @Operation
        public boolean takeUnderSmall() {
            return take(small);
        }

        @Operation
        public boolean takeUnderLarge() {
            return take(large);
        }

        void giveBackTheFirst() {
            usage.refund(small, 1, 1, first, NOW);
            held.decrementAndGet();
        }

        void chargeOne() {
            usage.charge(large, 1, false, NOW);
            held.incrementAndGet();
        }

        @Validate
        public void everyPermitIsAccountedFor() {
            for (Decision.Quota quota : usage.look(large, 0, 0, NOW).quotas()) {
                if (quota.remaining() != Math.max(0, quota.limit().permits() - held.get())) {
                    throw new IllegalStateException(held + " permits are held, yet the quota is " + quota);
                }
            }
        }

        private boolean take(Limits limits) {
            boolean taken = usage.tryTake(limits, 1, NOW, STOPPED) == 0;
            held.addAndGet(taken ? 1 : 0);
            return taken;
        }
    }

    public abstract static class Refunding extends Subject {

        Refunding(Limits small, Limits large) {
            super(small, large);
        }

        @Operation(runOnce = true)
        public void giveBack() {
            giveBackTheFirst();
        }

        @Operation
        public void charge() {
            chargeOne();
        }
    }

    public static class Bucket extends Refunding {

        private static final Limits SMALL = Client.limits("2/min");
        private static final Limits LARGE = Client.limits("3/min");

        public Bucket() {
            super(SMALL, LARGE);
        }
    }

    public static class Window extends Refunding {

        private static final Limits SMALL = Client.limits("2/min fixed-window");
        private static final Limits LARGE = Client.limits("3/min fixed-window");

        public Window() {
            super(SMALL, LARGE);
        }
    }

    /** The second limit is the tighter one, so a lost race has to undo the take from the first. */
    public static class TwoLimits extends Subject {

        private static final Limits SMALL = Client.limits("10/hour, 2/min fixed-window");
        private static final Limits LARGE = Client.limits("10/hour, 3/min fixed-window");

        public TwoLimits() {
            super(SMALL, LARGE);
        }
    }
}
