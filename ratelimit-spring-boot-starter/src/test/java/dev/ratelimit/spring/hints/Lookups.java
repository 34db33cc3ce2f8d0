package dev.ratelimit.spring.hints;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.RecordComponent;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.springframework.aop.support.AopUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Stands in for the reflective methods of the same names, and notes what they find. A receiver comes first. */
public final class Lookups {
    /** Classes and their members. */
    static final Set<Object> found = ConcurrentHashMap.newKeySet();

    private Lookups() {}

    private static <T> T note(T thing) {
        if (thing != null) {
            found.add(thing);
        }
        return thing;
    }

    public static Class<?> findClass(Lookup lookup, String name) throws ReflectiveOperationException {
        return note(lookup.findClass(name));
    }

    public static Class<?> forName(String name) throws ClassNotFoundException {
        return forName(name, Thread.currentThread().getContextClassLoader());
    }

    public static Class<?> forName(String name, ClassLoader loader) throws ClassNotFoundException {
        return note(ClassUtils.forName(name, loader));
    }

    public static boolean isPresent(String name, ClassLoader loader) throws ClassNotFoundException {
        return ClassUtils.isPresent(name, loader) && forName(name, loader) != null;
    }

    public static VarHandle findVarHandle(Lookup lookup, Class<?> owner, String name, Class<?> type)
            throws ReflectiveOperationException {
        findField(owner, name);
        return lookup.findVarHandle(owner, name, type);
    }

    public static VarHandle findStaticVarHandle(Lookup lookup, Class<?> owner, String name, Class<?> type)
            throws ReflectiveOperationException {
        findField(owner, name);
        return lookup.findStaticVarHandle(owner, name, type);
    }

    public static MethodHandle findConstructor(Lookup lookup, Class<?> owner, MethodType type)
            throws ReflectiveOperationException {
        note(owner.getDeclaredConstructor(type.parameterArray()));
        return lookup.findConstructor(owner, type);
    }

    public static Field findField(Class<?> owner, String name) {
        return note(ReflectionUtils.findField(owner, name));
    }

    public static Method findMethod(Class<?> owner, String name, Class<?>[] parameters) {
        return note(ReflectionUtils.findMethod(owner, name, parameters));
    }

    public static RecordComponent[] getRecordComponents(Class<?> type) {
        Stream.of(type.getRecordComponents()).forEach(component -> note(component.getAccessor()));
        return type.getRecordComponents();
    }

    public static Object invokeMethod(Method method, Object target) {
        return ReflectionUtils.invokeMethod(note(method), target);
    }

    public static Object invokeMethod(Method method, Object target, Object[] arguments) {
        return ReflectionUtils.invokeMethod(note(method), target, arguments);
    }

    public static Object invokeJoinpointUsingReflection(Object target, Method method, Object[] arguments)
            throws Throwable {
        return AopUtils.invokeJoinpointUsingReflection(target, note(method), arguments);
    }
}
