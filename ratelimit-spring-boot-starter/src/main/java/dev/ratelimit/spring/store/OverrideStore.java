package dev.ratelimit.spring.store;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The live changes that every instance of an application sees, as text by name. Each call blocks for up to the store's
 * timeout, and throws a {@link RuntimeException} if the store is out of reach.
 */
public interface OverrideStore {

    /** Returns every value by name. */
    Map<String, String> overrides();

    /** Sets a value, or removes it if it is null. */
    void setOverride(String name, @Nullable String value);
}
