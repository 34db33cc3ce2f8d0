package dev.ratelimit.spring.admin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.spring.engine.Key;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.PolicySpec.Defaults;
import dev.ratelimit.spring.store.OnStoreFailure;
import dev.ratelimit.spring.store.OverrideStore;
import dev.ratelimit.spring.store.memory.HeapBound;
import dev.ratelimit.spring.store.memory.MemoryStore;
import java.time.ZoneOffset;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Steps instances through deployments one reading of the board at a time, which a poller would leave to chance. */
class SharedSettingsTest {

    @AutoClose
    private final HeapBound bound = new HeapBound(1 << 20);

    private final MemoryStore store = new MemoryStore(TimeSource.system(), bound);

    private final Board board = new Board();

    private static final class Board implements OverrideStore {

        final Map<String, String> values = new HashMap<>();
        int repliesLeft = Integer.MAX_VALUE;

        @Override
        public Map<String, String> overrides() {
            return Map.copyOf(values);
        }

        @Override
        public void setOverride(String name, String value) {
            values.compute(name, (same, before) -> value);
            if (repliesLeft-- == 0) {
                throw new IllegalStateException("The reply was lost");
            }
        }
    }

    private final class Instance {

        final SharedSettings shared = new SharedSettings(board);
        final List<Setting> settings;
        final Setting mode;
        final Setting limit;

        Instance(String policy, String configured) {
            Defaults defaults = new Defaults(store, OnStoreFailure.LOCAL, ZoneOffset.UTC, Set.of());
            Limits limits = Limits.parse(configured, Algorithm.TOKEN_BUCKET, ZoneOffset.UTC);
            settings = Setting.allOf(new Policies(0, bound, event -> {}, warning -> {}, null)
                            .add(defaults.plain(policy, limits, Algorithm.TOKEN_BUCKET, Key.USER)))
                    .toList();
            mode = settings.get(0);
            limit = settings.get(1);
            poll();
        }

        void change(String value) {
            shared.post(Map.of(limit, limit.read(value)));
        }

        String poll() {
            return shared.follow(settings).get(limit);
        }
    }

    private Instance start(String configured) {
        return new Instance("api", configured);
    }

    @Test
    void aChangeOutlivesEveryInstanceUntilItIsRestored() {
        start("2/min").change("9/min");

        Instance restarted = new Instance("API", "2 per minute");
        assertThat(restarted.poll()).isEqualTo("9/min");

        restarted.change("configured");
        assertThat(restarted.poll()).isEqualTo("2/min");
        assertThat(board.values).isEmpty();
    }

    @Test
    void duringADeploymentOldInstancesKeepTheChangeAndNewOnesIgnoreIt() {
        Instance old = start("2/min");
        old.change("9/min");
        Instance deployed = start("5/min");

        for (int i = 0; i < 3; i++) {
            assertThat(old.poll()).isEqualTo("9/min");
            assertThat(deployed.poll()).isEqualTo("5/min");
        }
    }

    @Test
    void aRollBackAfterAFinishedDeploymentDoesNotBringTheChangeBack() {
        Instance old = start("2/min");
        old.change("9/min");
        Instance deployed = start("5/min");
        old.poll();
        deployed.poll();

        Instance rolledBack = start("2/min");

        for (int i = 0; i < 3; i++) {
            assertThat(deployed.poll()).isEqualTo("5/min");
            assertThat(rolledBack.poll()).isEqualTo("2/min");
        }
        rolledBack.change("9/min");
        assertThat(start("2/min").poll()).isEqualTo("9/min");
    }

    @Test
    void anAbandonedDeploymentLeavesTheChangeOnEveryInstance() {
        Instance old = start("2/min");
        old.change("9/min");
        Instance canary = start("5/min");
        Instance replacement = start("2/min");

        old.poll();
        canary.poll();
        assertThat(replacement.poll()).isEqualTo("9/min");
        assertThat(start("2/min").poll()).isEqualTo("9/min");
    }

    @Test
    void aChangeMadeOnANewInstanceSurvivesTheOldOnesDoubts() {
        Instance old = start("2/min");
        Instance first = start("5/min");
        Instance second = start("5/min");

        first.change("9/min");

        assertThat(old.poll()).isEqualTo("2/min");
        assertThat(second.poll()).isEqualTo("9/min");
        assertThat(first.poll()).isEqualTo("9/min");
        assertThat(start("5/min").poll()).isEqualTo("9/min");
    }

    @Test
    void aChangeEndsWithItsPolicy() {
        start("2/min").change("9/min");

        new Instance("other", "2/min").poll();

        assertThat(start("2/min").poll()).isEqualTo("2/min");
    }

    @Test
    void aChangedModeOutlivesADeploymentOfAnotherLimit() {
        Instance old = start("2/min");
        old.shared.post(Map.of(old.mode, "shadow"));

        Instance deployed = start("5/min");

        assertThat(deployed.shared.follow(deployed.settings)).containsEntry(deployed.mode, "shadow");
    }

    @Test
    void aWriteWhoseReplyWasLostIsTakenBackWhole() {
        Instance instance = start("2/min");
        instance.change("3/min");
        Map<String, String> before = board.overrides();
        Map<Setting, String> both = new LinkedHashMap<>();
        both.put(instance.limit, "9/min");
        both.put(instance.mode, "off");
        board.repliesLeft = 1;

        assertThatIllegalStateException().isThrownBy(() -> instance.shared.post(both));

        assertThat(instance.poll()).isEqualTo("3/min");
        assertThat(board.values).isEqualTo(before);
    }

    @Test
    void aNoticeThatCannotBeReadIsIgnored() {
        board.values.put("api/limit/default", "stamp\n2/min\nplenty");
        board.values.put("api/mode", "off");

        Instance instance = start("2/min");

        assertThat(instance.shared.follow(instance.settings).values()).containsOnly("2/min", "enforce");
    }
}
