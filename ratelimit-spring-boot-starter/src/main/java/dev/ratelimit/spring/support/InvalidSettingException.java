package dev.ratelimit.spring.support;

import java.util.Collection;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A property or annotation that cannot work. It stops startup. */
public final class InvalidSettingException extends RuntimeException {

    private static final long serialVersionUID = 1;

    private final String setting;
    private final String remedy;

    /**
     * Creates the exception.
     *
     * @param where the property or method
     * @param value what it was set to, if anything
     * @param remedy the cause and how to fix it
     */
    public InvalidSettingException(String where, @Nullable Object value, String remedy) {
        super(null, null);
        Object shown = value instanceof Collection<?> values
                ? values.stream().map(String::valueOf).collect(Collectors.joining(","))
                : value;
        this.setting = shown == null ? where : where + " = '" + shown + "'";
        this.remedy = remedy;
    }

    /** Runs a parser, and names the setting if it throws {@link IllegalArgumentException}. */
    public static <T> T reading(String where, @Nullable Object value, Supplier<T> parser) {
        try {
            return parser.get();
        } catch (IllegalArgumentException e) {
            throw new InvalidSettingException(where, value, String.valueOf(e.getMessage()));
        }
    }

    /** Returns the property or method, with its value. */
    public String setting() {
        return setting;
    }

    /** Returns the cause and how to fix it. */
    public String remedy() {
        return remedy;
    }

    @Override
    public String getMessage() {
        return setting + ": " + remedy;
    }
}
