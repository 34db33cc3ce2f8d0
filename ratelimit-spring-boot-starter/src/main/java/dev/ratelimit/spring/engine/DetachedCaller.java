package dev.ratelimit.spring.engine;

import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A request's caller as another thread needs it. Only the request's own thread knows the user, and
 * the work may outlast the request, so the user and the address are read ahead.
 */
public final class DetachedCaller extends ForwardingCaller {
    private final Caller request;
    private final @Nullable String user;
    private final String address;
    private final Set<String> roles;

    /** Reads the user, and those of its roles that any policy's tiers name. */
    public DetachedCaller(Caller request, Policies policies) {
        this.request = request;
        this.user = request.user();
        this.address = request.address();
        this.roles = policies.all().stream()
                .flatMap(policy -> policy.countedTiers().stream())
                .flatMap(tier -> tier.members().roles().stream())
                .filter(request::hasRole)
                .collect(Collectors.toSet());
    }

    @Override
    public @Nullable String user() {
        return user;
    }

    @Override
    public boolean hasRole(String role) {
        return roles.contains(role);
    }

    @Override
    public String address() {
        return address;
    }

    @Override
    protected Caller origin() {
        return request;
    }

    @Override
    public @Nullable String read(KeyPart part) {
        try {
            return request.read(part);
        } catch (IllegalStateException recycled) {
            return null;
        }
    }
}
