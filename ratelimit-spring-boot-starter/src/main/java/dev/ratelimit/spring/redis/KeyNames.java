package dev.ratelimit.spring.redis;

import dev.ratelimit.spring.policy.Syntax;
import dev.ratelimit.spring.store.Fingerprint;

/** The names of one application's keys in Redis. */
final class KeyNames {

    /** Changes with the layout of what the scripts store, so that releases side by side never misread each other. */
    private static final String FORMAT = "v1";

    private static final int FINGERPRINT_LENGTH = Fingerprint.of("").length();

    private final String root;

    /** Escapes braces, because on a cluster they would send every key to one node. */
    KeyNames(String prefix) {
        root = prefix.replace("%", "%25").replace("{", "%7B").replace("}", "%7D") + ":" + FORMAT + ":";
    }

    /** Returns what a key's fingerprint is appended to. */
    String policy(String name) {
        return root + Syntax.canonical(name) + ":";
    }

    /** Returns a pattern for {@code SCAN} that matches a policy's keys, and none of an application with a longer prefix. */
    String allOf(String policy) {
        return policy(policy).replaceAll("[\\\\*?\\[\\]]", "\\\\$0") + "?".repeat(FINGERPRINT_LENGTH);
    }

    String noticeboard() {
        return root + "notices";
    }

    /** Returns a key that lies on the same cluster node as another. */
    String probeBeside(String key) {
        return root + "probe:{" + key + "}";
    }
}
