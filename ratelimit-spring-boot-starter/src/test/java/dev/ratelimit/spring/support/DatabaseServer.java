package dev.ratelimit.spring.support;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/**
 * A database server. These are slow to start, so all tests share one of each kind, and each takes a schema of its own.
 * A test that freezes or kills a server has to bring it back.
 */
public abstract class DatabaseServer extends ServerProcess {

    public static final String USER = "app";
    public static final String PASSWORD = "secret-of-the-tests";

    private static final Map<Class<?>, DatabaseServer> RUNNING = new HashMap<>();
    private static final AtomicInteger SCHEMAS = new AtomicInteger();

    DatabaseServer(String name) {
        super(name);
    }

    static synchronized DatabaseServer shared(Class<?> kind, Supplier<DatabaseServer> start) {
        return RUNNING.computeIfAbsent(kind, unused -> {
            DatabaseServer server = start.get();
            Runtime.getRuntime().addShutdownHook(new Thread(server::close));
            return server;
        });
    }

    /** Returns the JDBC URL of a new, empty schema. */
    public final String newSchema() {
        return create("test" + SCHEMAS.incrementAndGet());
    }

    abstract String create(String schema);
}
