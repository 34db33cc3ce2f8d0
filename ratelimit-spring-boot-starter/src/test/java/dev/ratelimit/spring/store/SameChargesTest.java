package dev.ratelimit.spring.store;

import static dev.ratelimit.spring.store.Calls.lone;
import static dev.ratelimit.spring.store.Calls.request;
import static dev.ratelimit.spring.store.shared.Instances.limits;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.Decision;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.store.shared.Instances;
import dev.ratelimit.spring.store.shared.StoppedSharedStore;
import dev.ratelimit.spring.store.shared.StoreKind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Plays seeded histories of dated charges against the Lua, and the Java on a key's bytes. */
class SameChargesTest {

    private static final int HISTORIES = Integer.getInteger("histories", 6);
    private static final long MILLISECOND = 1_000_000;

    /** Redis's clock has microseconds where Java's has nanoseconds. */
    private static final long TOLERANCE = 5_000;

    private static final Instances instances = new Instances();

    private static List<StoppedSharedStore> stores;

    @BeforeAll
    static void start() {
        stores = Stream.of(StoreKind.REDIS, StoreKind.H2)
                .map(kind -> instances.own(new StoppedSharedStore(kind.open())))
                .toList();
    }

    @AfterAll
    static void stop() throws Exception {
        instances.close();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "10/10s",
                "10/10s leaky-bucket",
                "10/10s fixed-window",
                "10/10s sliding-window",
                "10/10s sliding-counter",
                "4/2s sliding-window, 20/20s fixed-window",
                "5/5s, 20/20s sliding-counter"
            })
    void datedChargesComeOutAsInRedis(String text) {
        for (int seed = 0; seed < HISTORIES; seed++) {
            List<List<Step>> played = new ArrayList<>();
            for (StoppedSharedStore store : stores) {
                played.add(new History(store, limits(text), 31L * seed + text.hashCode()).play());
            }
            StringBuilder story = new StringBuilder("seed " + seed);
            for (int i = 0; i < played.get(0).size(); i++) {
                Decision lua = played.get(0).get(i).afterwards;
                Decision java = played.get(1).get(i).afterwards;
                story.append('\n').append(played.get(0).get(i).action);
                assertThat(java.quotas())
                        .map(Decision.Quota::remaining)
                        .as("%s", story)
                        .isEqualTo(lua.quotas().stream()
                                .map(Decision.Quota::remaining)
                                .toList());
                assertThat(java.waitNanos()).as("%s", story).isCloseTo(lua.waitNanos(), within(TOLERANCE));
                assertThat(java.resetAfter().toNanos())
                        .as("%s", story)
                        .isCloseTo(lua.resetAfter().toNanos(), within(TOLERANCE));
            }
        }
    }

    private record Step(String action, Decision afterwards) {}

    private static final class History {

        private final StoppedSharedStore store;
        private final Limits limits;
        private final Random random;
        private final Keyspace keys;
        private final List<Change.Charge> refundable = new ArrayList<>();
        private Change.Charge latest;
        private Change.Charge.Basis basis;

        History(StoppedSharedStore store, Limits limits, long seed) {
            this.store = store;
            this.limits = limits;
            random = new Random(seed);
            keys = store.store.open(Instances.options());
            store.nextMidnight();
        }

        List<Step> play() {
            List<Step> steps = new ArrayList<>();
            for (int i = 0; i < 60; i++) {
                String action = act(random.nextInt(100));
                Decision afterwards = Calls.peek(keys, "key", limits, 2);
                steps.add(new Step(action, afterwards));
                // A store may forget the ids of a key that has recovered.
                latest = afterwards.resetAfter().isZero() ? null : latest;
            }
            return steps;
        }

        private String act(int dice) {
            long now = store.time.epochNanos();
            if (dice < 25) {
                store.advance(Duration.ofMillis(1 + random.nextInt(6000)));
                return "at " + store.time.epochNanos() / MILLISECOND % 1_000_000;
            }
            if (dice < 40) {
                Result result = lone(request(keys, "key", Acquire.Intent.TRY, limits, 1, 0));
                basis = result.isGrant()
                        ? new Change.Charge.Basis(
                                result.payer(),
                                now + result.decision().resetAfter().toNanos())
                        : basis;
                return "take " + result.status();
            }
            if (dice < 45) {
                Calls.reset(keys, "key");
                refundable.clear();
                return "reset";
            }
            if (dice < 55 && latest != null) {
                Call.of(latest).await();
                return "repeat";
            }
            if (dice < 70 && !refundable.isEmpty()) {
                return charge(
                        refundable.remove(random.nextInt(refundable.size())).spending().entries().stream()
                                .map(entry -> new Spending.Entry(entry.limit(), entry.at(), -entry.permits()))
                                .toList(),
                        0,
                        Credit.NONE);
            }
            long at = now + (2000 - random.nextInt(22_000)) * MILLISECOND;
            long permits = 1L + random.nextInt(6);
            String action = charge(
                    IntStream.range(0, limits.list().size())
                            .mapToObj(limit -> new Spending.Entry(limit, at, permits))
                            .toList(),
                    dice >= 92 ? now + random.nextInt(8000) * MILLISECOND : 0,
                    dice >= 86 && dice < 92 ? new Credit(3, now + 7000 * MILLISECOND) : Credit.NONE);
            refundable.add(latest);
            return action;
        }

        private String charge(List<Spending.Entry> entries, long bannedUntil, Credit credit) {
            latest = Change.Charge.of(
                    keys, keys.id("key"), new Spending(limits, entries, bannedUntil, 0, credit, true), 0, basis);
            Call.of(latest).await();
            return "charge %d at %d, ban %d, credit %d"
                    .formatted(
                            entries.get(0).permits(),
                            entries.get(0).at() / MILLISECOND % 1_000_000,
                            bannedUntil / MILLISECOND % 1_000_000,
                            credit.permits());
        }
    }
}
