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
 * <p>A change is a notice that names the configured value it replaces, and only instances configured with that value
 * follow it. That alone would bring it back after a roll-back, while removing it when the first new instance starts
 * would take it from the old ones in the middle of a deployment. So an instance configured otherwise posts a doubt
 * beside the notice, and one that already follows the notice removes the doubt. Once the last follower has gone the
 * doubt stays, and no instance starts to follow a notice whose doubt stays.
 */
final class SharedSettings {

    private static final String DOUBT = "?";

    private final OverrideStore board;

    /** The notices that this instance follows, by setting. */
    private final Map<String, String> followed = new HashMap<>();

    /** Writes that were reported as failed, and may have reached the board all the same. */
    private final List<Write> failed = new ArrayList<>();

    private Map<String, String> lastRead = Map.of();
    private boolean hasRead;

    private record Write(
            String id, @Nullable String before, @Nullable String after) {}

    /** The stamp tells apart two changes to the same value, so that a doubt about one never falls on the other. */
    private record Notice(String stamp, String replaces, String value) {

        static @Nullable Notice parse(String text) {
            String[] lines = text.split("\n", -1);
            return lines.length == 3 ? new Notice(lines[0], lines[1], lines[2]) : null;
        }

        boolean suits(Setting setting) {
            return setting.configured().equals(replaces) && setting.accepts(value);
        }

        String text() {
            return String.join("\n", stamp, replaces, value);
        }
    }

    SharedSettings(OverrideStore board) {
        this.board = board;
    }

    /** Posts values for every instance. If it throws, the next {@link #follow} takes back what got through. */
    void post(Map<Setting, String> values) {
        Map<String, String> notices = read();
        List<Write> writes = new ArrayList<>();
        values.forEach((setting, value) -> writes.add(new Write(
                setting.id(),
                notices.get(setting.id()),
                value.equals(setting.configured()) ? null : new Notice(stamp(), setting.configured(), value).text())));
        failed.addAll(writes);
        writes.forEach(write -> board.post(write.id(), write.after()));
        failed.clear();
        writes.forEach(write -> followed.compute(write.id(), (id, before) -> write.after()));
    }

    /** Reads the board, raises and answers doubts, and returns the value that each setting is to have. */
    Map<Setting, String> follow(List<Setting> settings) {
        Map<String, String> notices = read();
        Map<String, Setting> byId = new HashMap<>();
        Map<Setting, String> values = new HashMap<>();
        for (Setting setting : settings) {
            byId.put(setting.id(), setting);
            values.put(setting, setting.configured());
        }
        followed.entrySet().removeIf(entry -> !entry.getValue().equals(notices.get(entry.getKey())));
        notices.forEach((id, text) -> {
            Notice notice = Notice.parse(text);
            if (notice == null) {
                return;
            }
            Setting setting = byId.get(id);
            String doubt = notices.getOrDefault(DOUBT + id, "");
            boolean doubted = doubt.startsWith(notice.stamp());
            if (setting == null || !notice.suits(setting)) {
                if (!doubted) {
                    board.post(DOUBT + id, notice.stamp() + " " + stamp());
                }
            } else if (!doubted || followed.containsKey(id) || wasAnswered(id, notice, doubt)) {
                followed.put(id, text);
                values.put(setting, notice.value());
                if (!doubt.isEmpty()) {
                    board.post(DOUBT + id, null);
                }
            }
        });
        lastRead = notices;
        hasRead = true;
        return values;
    }

    /** A new doubt can replace an answered one between two reads, which its own stamp gives away. */
    private boolean wasAnswered(String id, Notice notice, String doubt) {
        String earlier = lastRead.getOrDefault(DOUBT + id, "");
        boolean seenBefore = notice.text().equals(lastRead.get(id));
        // A notice that appeared while this instance was reading the board comes from a follower, too.
        return seenBefore ? !earlier.equals(doubt) : hasRead;
    }

    private Map<String, String> read() {
        Map<String, String> notices = new HashMap<>(board.read());
        for (Write write : failed) {
            if (Objects.equals(notices.get(write.id()), write.after())) {
                board.post(write.id(), write.before());
                notices.compute(write.id(), (id, after) -> write.before());
            }
        }
        failed.clear();
        return notices;
    }

    private static String stamp() {
        return UUID.randomUUID().toString();
    }
}
