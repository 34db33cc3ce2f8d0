package dev.ratelimit.spring.store;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A few named values that every instance of an application sees. Each call blocks for up to the store's timeout, and
 * throws a {@link RuntimeException} if the store is out of reach.
 */
public interface Noticeboard {

    /** Returns every value by name. */
    Map<String, String> read();

    /** Sets a value, or removes it if it is null. */
    void post(String name, @Nullable String value);
}
