package dev.ratelimit.spring.store.shared;

import dev.ratelimit.spring.store.Operation;
import dev.ratelimit.spring.support.Syntax;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;

/** The names under which a shared store keeps one application's keys and live changes. */
public abstract class StoredNames {

    /** Instances of earlier releases read the live changes under this name, so it cannot change. */
    private static final String OVERRIDES = "notices";

    private final String root;
    private final UnaryOperator<String> spelling;
    private final String overrides;
    private final Map<String, String> byPolicy = new ConcurrentHashMap<>();

    /**
     * Creates the names.
     *
     * @param root the application's prefix and the format's version
     * @param spelling makes the start of a name fit for the store
     */
    protected StoredNames(String root, UnaryOperator<String> spelling) {
        this.root = root;
        this.spelling = spelling;
        this.overrides = besidePolicies(OVERRIDES);
    }

    /** Returns the name of something that belongs to no policy. */
    protected final String besidePolicies(String name) {
        return spelling.apply(root) + ":" + name;
    }

    /** Returns the name of an operation's key. */
    public final String of(Operation operation) {
        return policy(operation.keyspace().options.policy()).concat(operation.key());
    }

    /** Returns what the fingerprints of a policy's keys are appended to. It ends in a colon. */
    public final String policy(String name) {
        return byPolicy.computeIfAbsent(name, same -> spelling.apply(root + ":" + Syntax.canonical(name)) + ":");
    }

    /** Returns the name of the live changes. */
    public final String overrides() {
        return overrides;
    }
}
