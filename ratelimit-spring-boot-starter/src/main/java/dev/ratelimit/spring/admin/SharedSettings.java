package dev.ratelimit.spring.admin;

import dev.ratelimit.spring.store.OverrideStore;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One instance's part in sharing live changes. Used by one thread at a time.
 *
 * <p>A stored change names the configured value that it replaces, and only instances configured with that value follow
 * it. It must survive a rolling deployment that alters that value, but not come back if the deployment is rolled back
 * later. So an instance that is configured otherwise marks the change as doubted, and an instance that still follows it
 * removes the mark. Once the last follower has stopped the mark stays, and no instance starts to follow such a change.
 * An instance whose value a refresh alters has stopped following, just as if it had been replaced.
 */
final class SharedSettings {

    private static final String DOUBT = "?";

    private final OverrideStore store;

    /** The changes that this instance follows, by setting. */
    private final Map<String, String> followed = new HashMap<>();

    /** Writes that were reported as failed, and may have reached the store all the same. */
    private final List<Write> failed = new ArrayList<>();

    private Map<String, String> lastRead = Map.of();
    private boolean hasRead;

    private record Write(
            String id, @Nullable String before, @Nullable String after) {}

    /** The stamp tells apart two changes to the same value, so that a doubt about one never falls on the other. */
    private record LiveChange(String stamp, String replaces, String value) {

        static @Nullable LiveChange parse(String text) {
            String[] lines = text.split("\n", -1);
            return lines.length == 3 ? new LiveChange(lines[0], lines[1], lines[2]) : null;
        }

        boolean suits(Setting setting) {
            return setting.configured().equals(replaces) && setting.accepts(value);
        }

        String text() {
            return String.join("\n", stamp, replaces, value);
        }
    }

    SharedSettings(OverrideStore store) {
        this.store = store;
    }

    /** Posts values for every instance. If it throws, the next {@link #follow} takes back what got through. */
    void post(Map<Setting, String> values) {
        Map<String, String> changes = read();
        List<Write> writes = new ArrayList<>();
        values.forEach((setting, value) -> writes.add(new Write(
                setting.id(),
                changes.get(setting.id()),
                value.equals(setting.configured())
                        ? null
                        : new LiveChange(stamp(), setting.configured(), value).text())));
        failed.addAll(writes);
        writes.forEach(write -> store.setOverride(write.id(), write.after()));
        failed.clear();
        writes.forEach(write -> followed.compute(write.id(), (id, before) -> write.after()));
    }

    /** Reads the store, raises and answers doubts, and returns the value that each setting is to have. */
    Map<Setting, String> follow(List<Setting> settings) {
        Map<String, String> changes = read();
        Map<String, Setting> byId = new HashMap<>();
        Map<Setting, String> values = new HashMap<>();
        for (Setting setting : settings) {
            byId.put(setting.id(), setting);
            values.put(setting, setting.configured());
        }
        followed.entrySet().removeIf(entry -> !entry.getValue().equals(changes.get(entry.getKey())));
        changes.forEach((id, text) -> {
            LiveChange change = LiveChange.parse(text);
            if (change == null) {
                return;
            }
            Setting setting = byId.get(id);
            String doubt = changes.getOrDefault(DOUBT + id, "");
            boolean doubted = doubt.startsWith(change.stamp());
            if (setting == null || !change.suits(setting)) {
                followed.remove(id);
                if (!doubted) {
                    store.setOverride(DOUBT + id, change.stamp() + " " + stamp());
                }
            } else if (!doubted || followed.containsKey(id) || wasAnswered(id, change, doubt)) {
                followed.put(id, text);
                values.put(setting, change.value());
                if (!doubt.isEmpty()) {
                    store.setOverride(DOUBT + id, null);
                }
            }
        });
        lastRead = changes;
        hasRead = true;
        return values;
    }

    /** Returns whether a follower has removed a doubt since the last read. A different doubt shows that one has. */
    private boolean wasAnswered(String id, LiveChange change, String doubt) {
        String earlier = lastRead.getOrDefault(DOUBT + id, "");
        boolean seenBefore = change.text().equals(lastRead.get(id));
        // A change that has appeared since the last read was made by an instance that follows it.
        return seenBefore ? !earlier.equals(doubt) : hasRead;
    }

    private Map<String, String> read() {
        Map<String, String> changes = new HashMap<>(store.overrides());
        for (Write write : failed) {
            if (Objects.equals(changes.get(write.id()), write.after())) {
                store.setOverride(write.id(), write.before());
                changes.compute(write.id(), (id, after) -> write.before());
            }
        }
        failed.clear();
        return changes;
    }

    private static String stamp() {
        return UUID.randomUUID().toString();
    }
}
