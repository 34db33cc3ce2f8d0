package dev.ratelimit.spring.store.redis;

import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.shared.StoredNames;
import java.util.function.UnaryOperator;

/** The names of one application's keys in Redis. */
final class KeyNames extends StoredNames {

    /** The layout of what the scripts store. Later releases add fields to it, and keep reading the ones that it has. */
    private static final String FORMAT = "v1";

    private static final int FINGERPRINT_LENGTH = Fingerprint.of("").length();

    /** Escapes braces, because on a cluster they would send every key to one node. */
    KeyNames(String prefix) {
        super(
                prefix.replace("%", "%25").replace("{", "%7B").replace("}", "%7D") + ":" + FORMAT,
                UnaryOperator.identity());
    }

    /** Returns a pattern for {@code SCAN} that matches a policy's keys, and none of an application with a longer prefix. */
    String allOf(String policy) {
        return policy(policy).replaceAll("[\\\\*?\\[\\]]", "\\\\$0") + "?".repeat(FINGERPRINT_LENGTH);
    }

    /** Returns a key that lies on the same cluster node as another. */
    String probeBeside(String key) {
        return besidePolicies("check:{" + key + "}");
    }
}
