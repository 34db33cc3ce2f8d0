package dev.ratelimit.spring.store.serialized;

import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.support.Syntax;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;

/** The names of one application's records. Each is at most 250 characters of ASCII, without spaces. */
public final class RecordNames {

    private static final Pattern PLAIN = Pattern.compile("[\\w.:/-]{1,200}");

    private final String root;
    private final String overrides;
    private final Map<String, String> byPolicy = new ConcurrentHashMap<>();

    RecordNames(String prefix) {
        root = prefix + ":v" + StateBytes.FORMAT;
        overrides = group(root) + "notices";
    }

    private static String group(String text) {
        return (PLAIN.matcher(text).matches() ? text : Fingerprint.of(text)) + ":";
    }

    /** Returns the name of an operation's key. */
    public String of(Operation operation) {
        return policy(operation.keyspace().options.policy()).concat(operation.key());
    }

    /** Returns what the fingerprints of a policy's keys are appended to. It ends in a colon. */
    public String policy(String name) {
        return byPolicy.computeIfAbsent(name, same -> group(root + ":" + Syntax.canonical(name)));
    }

    /** Returns the name of the live changes. */
    public String overrides() {
        return overrides;
    }

    /** Returns a name for a {@link Transaction#probe}. */
    public String probe() {
        return group(root) + "check";
    }
}
