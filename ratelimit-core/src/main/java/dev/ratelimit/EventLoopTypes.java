package dev.ratelimit;

/** Knows the classes of Reactor's non-blocking threads by the name of their marker, as the core has no dependencies. */
final class EventLoopTypes extends ClassValue<Boolean> {

    private static final String MARKER = "reactor.core.scheduler.NonBlocking";
    private static final EventLoopTypes TYPES = new EventLoopTypes();

    private EventLoopTypes() {}

    static boolean includeCurrentThread() {
        return TYPES.get(Thread.currentThread().getClass());
    }

    @Override
    protected Boolean computeValue(Class<?> type) {
        for (Class<?> implemented : type.getInterfaces()) {
            if (implemented.getName().equals(MARKER)) {
                return true;
            }
        }
        Class<?> parent = type.getSuperclass();
        return parent != null && get(parent);
    }
}
