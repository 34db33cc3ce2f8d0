package dev.ratelimit.benchmark;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.util.FileSystemUtils;

/** An empty Redis, PostgreSQL or Memcached on loopback, for one measurement. */
final class Server implements AutoCloseable {

    /** The system property that tells a benchmark's JVM the port. */
    static final String PORT = "benchmark.server.port";

    /** The system property that tells a benchmark's JVM the server's process. */
    static final String PID = "benchmark.server.pid";

    private static final boolean IS_ROOT = System.getProperty("user.name").equals("root");

    final int port;
    final Process process;
    private final Path directory = Files.createTempDirectory("ratelimit-benchmark");
    private final Thread onExit = new Thread(this::stop);

    /** Starts the server of a value of {@code ratelimit.store}. */
    Server(String store) throws IOException, InterruptedException {
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        process = start(
                switch (store) {
                    case "redis" -> List.of("redis-server", "--bind", "127.0.0.1", "--port", "" + port, "--save", "");
                    case "memcached" -> List.of("memcached", "-l", "127.0.0.1", "-p", "" + port, "-u", "nobody");
                    default -> createDatabase();
                });
        Runtime.getRuntime().addShutdownHook(onExit);
        while (store.equals("jdbc")
                && process.isAlive()
                && start(postgres("pg_isready", "-h", "127.0.0.1", "-p", "" + port))
                                .waitFor()
                        != 0) {
            Thread.sleep(50);
        }
    }

    /** Returns the command that serves a new database. Its commits are durable, as they are by default. */
    private List<String> createDatabase() throws IOException, InterruptedException {
        if (IS_ROOT) {
            Children.output(List.of("chown", "postgres", directory.toString()));
        }
        if (start(postgres("initdb", "-D", ".", "-U", "postgres", "-A", "trust", "--no-sync"))
                        .waitFor()
                != 0) {
            throw new IOException("initdb failed in " + directory);
        }
        return postgres("postgres", "-D", ".", "-h", "127.0.0.1", "-p", "" + port, "-k", "");
    }

    private static List<String> postgres(String program, String... arguments) throws IOException {
        List<String> command = new ArrayList<>();
        if (IS_ROOT) {
            // PostgreSQL refuses to run as root.
            command.addAll(List.of("setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"));
        }
        try (Stream<Path> versions = Files.list(Path.of("/usr/lib/postgresql"))) {
            command.add(versions.max(Comparator.naturalOrder()).orElseThrow() + "/bin/" + program);
        }
        command.addAll(List.of(arguments));
        return command;
    }

    private Process start(List<String> command) throws IOException {
        return new ProcessBuilder(command)
                .directory(directory.toFile())
                .redirectErrorStream(true)
                .redirectOutput(
                        ProcessBuilder.Redirect.appendTo(Path.of("servers.log").toFile()))
                .start();
    }

    private void stop() {
        process.destroy();
        process.onExit().join();
        FileSystemUtils.deleteRecursively(directory.toFile());
    }

    @Override
    public void close() {
        Runtime.getRuntime().removeShutdownHook(onExit);
        stop();
    }
}
