package dev.ratelimit.spring.support;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ReflectionUtils;

/**
 * The one way to the private members of other libraries, for what they offer no hook for. Callers use it at startup, so
 * that a release which has lost a member stops the application instead of leaving a limit off.
 */
public final class PrivateMembers {

    private PrivateMembers() {}

    /** Returns a field's value. */
    public static @Nullable Object read(Object target, Class<?> owner, String name) {
        return ReflectionUtils.getField(field(owner, name), target);
    }

    /** Sets a field's value. */
    public static void write(Object target, Class<?> owner, String name, Object value) {
        ReflectionUtils.setField(field(owner, name), target, value);
    }

    /** Returns the values of one type in the fields that an object's own class declares. */
    public static <T> List<T> valuesOf(Object target, Class<T> type) {
        return Arrays.stream(target.getClass().getDeclaredFields())
                .map(field -> read(target, target.getClass(), field.getName()))
                .filter(type::isInstance)
                .map(type::cast)
                .toList();
    }

    /** Returns a method that can be called. */
    public static Method method(Class<?> owner, String name, Class<?>... parameters) {
        return opened(ReflectionUtils.findMethod(owner, name, parameters), owner, name);
    }

    private static Field field(Class<?> owner, String name) {
        return opened(ReflectionUtils.findField(owner, name), owner, name);
    }

    private static <T extends AccessibleObject> T opened(@Nullable T member, Class<?> owner, String name) {
        if (member == null || !member.trySetAccessible()) {
            throw new IllegalStateException("Rate limiting needs '" + name + "' of " + owner.getName()
                    + ", and this version of that library does not have it. Use a Spring Boot version that the "
                    + "rate limit starter supports, or upgrade the starter.");
        }
        return member;
    }
}
