package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.engine.KeyPart.Kind;
import inet.ipaddr.IPAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Finds whom a thread works for: the caller that an entry point has bound to it, or else that of its request. */
public final class CurrentCaller {

    /** The name under which a connection's attributes, or a context that crosses threads, hold a caller. */
    public static final String ATTRIBUTE = Caller.class.getName();

    /** Static, as the registry that carries thread locals to other threads is. */
    private static final ThreadLocal<@Nullable Caller> BOUND = new ThreadLocal<>();

    private final Caller thread;
    private final Supplier<Caller> unbound;
    private final Set<KeyPart> keptParts = ConcurrentHashMap.newKeySet();
    private final Set<String> keptTiers = ConcurrentHashMap.newKeySet();

    /**
     * Creates the finder.
     *
     * @param thread the caller as a thread alone knows it
     * @param unbound finds the request that a thread serves
     */
    public CurrentCaller(Caller thread, Supplier<Caller> unbound) {
        this.thread = thread;
        this.unbound = unbound;
    }

    /** Makes this thread work for a caller, or for none. Returns the caller to bind again afterwards. */
    public static @Nullable Caller bind(@Nullable Caller caller) {
        Caller previous = BOUND.get();
        BOUND.set(caller);
        return previous;
    }

    /** Some work that may throw anything. */
    public interface Work {
        @Nullable
        Object run() throws Throwable;
    }

    /** Runs some work for a caller, and returns its result. */
    public static @Nullable Object as(Caller caller, Work work) throws Throwable {
        Caller outer = bind(caller);
        try {
            return work.run();
        } finally {
            bind(outer);
        }
    }

    public static @Nullable Caller bound() {
        return BOUND.get();
    }

    public Caller get() {
        Caller bound = BOUND.get();
        return bound != null ? bound : unbound.get();
    }

    /** Returns what finds the request that a thread serves, whoever is bound to it. */
    public Supplier<Caller> unbound() {
        return unbound;
    }

    /** See {@link Caller#identifiedBy}. */
    public Caller identifiedBy(@Nullable Object identity) {
        return thread.identifiedBy(identity);
    }

    /** Learns of a limit on calls that may come over a connection, after its request has gone. */
    public void keepForConnections(Policy policy, Key key) {
        key.parts().stream()
                .filter(part -> part.kind() == Kind.HEADER || part.kind() == Kind.BEAN)
                .forEach(keptParts::add);
        if (policy.spec().hasTiers()) {
            keptTiers.add(policy.name());
        }
    }

    /** Notes in a new connection's attributes what limits will need of the request that opens it. */
    public void opensConnection(Map<String, Object> attributes) {
        Caller request = unbound.get();
        Map<KeyPart, @Nullable String> parts = new HashMap<>();
        keptParts.forEach(part -> parts.put(part, request.read(part)));
        Map<String, @Nullable String> tiers = new HashMap<>();
        keptTiers.forEach(policy -> tiers.put(policy, request.tier(policy)));
        attributes.put(ATTRIBUTE, new Connected(request.user(), request.address(), request.ip(), parts, tiers, thread));
    }

    /** Returns who opened a connection. If that was not seen, the session stands for the address. */
    public Caller ofConnection(@Nullable Map<String, Object> attributes, @Nullable String session) {
        return attributes != null && attributes.get(ATTRIBUTE) instanceof Caller opener
                ? opener
                : new Connected(null, "session-" + session, null, Map.of(), Map.of(), thread);
    }

    private record Connected(
            @Nullable String user,
            String address,
            @Nullable IPAddress ip,
            Map<KeyPart, @Nullable String> parts,
            Map<String, @Nullable String> tiers,
            Caller thread)
            implements Caller {

        @Override
        public @Nullable String read(KeyPart part) {
            return parts.get(part);
        }

        @Override
        public @Nullable String tier(String policy) {
            return tiers.get(policy);
        }

        @Override
        public boolean rejectsCredentials(Throwable failure) {
            return thread.rejectsCredentials(failure);
        }

        /** Spring logs a message with its session's attributes, and a key part may be a credential. */
        @Override
        public String toString() {
            return address;
        }
    }
}
