package dev.ratelimit.spring.support;

import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import org.h2.tools.Server;

/** H2 in a JVM of its own, for tests in which the database fails apart from the application. */
public final class H2Server extends DatabaseServer {

    private H2Server() {
        super("h2");
        launch();
    }

    public static DatabaseServer shared() {
        return shared(H2Server.class, H2Server::new);
    }

    @Override
    List<String> command() {
        String jar = Path.of(URI.create(Server.class
                        .getProtectionDomain()
                        .getCodeSource()
                        .getLocation()
                        .toString()))
                .toString();
        return List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx128m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-Dh2.bindAddress=127.0.0.1",
                "-cp",
                jar,
                Server.class.getName(),
                "-tcp",
                "-tcpPort",
                String.valueOf(port()),
                "-baseDir",
                folder.toString(),
                "-ifNotExists");
    }

    @Override
    boolean isReady(String log) {
        return log.contains("server running");
    }

    /** By default, H2 writes a commit to its file up to half a second later. */
    @Override
    String create(String schema) {
        return "jdbc:h2:tcp://127.0.0.1:" + port() + "/./" + schema + ";WRITE_DELAY=0;DB_CLOSE_DELAY=-1";
    }
}
