package dev.ratelimit.spring.support;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.springframework.util.FileSystemUtils;

/** A real server on a free port of loopback, with a folder of its own. It can be frozen, killed and started again. */
public abstract class ServerProcess implements AutoCloseable {

    final Path folder;

    private final int port = freePort();
    private Process process;

    ServerProcess(String name) {
        try {
            folder = Files.createTempDirectory(name);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    abstract List<String> command();

    /** Returns whether the server takes connections, given its output so far. */
    abstract boolean isReady(String log);

    public static int freePort() {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static boolean isRoot() {
        return "root".equals(System.getProperty("user.name"));
    }

    final void launch() {
        Path log = folder.resolve("server.log");
        try {
            process = new ProcessBuilder(command())
                    .directory(folder.toFile())
                    .redirectErrorStream(true)
                    .redirectOutput(log.toFile())
                    .start();
            await().pollInterval(Duration.ofMillis(10))
                    .atMost(Duration.ofSeconds(60))
                    .until(() -> !process.isAlive() || isReady(Files.readString(log, ISO_8859_1)));
            if (!process.isAlive()) {
                throw new IllegalStateException(command() + " did not start: " + Files.readString(log, ISO_8859_1));
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public final int port() {
        return port;
    }

    /** Stops the server without closing its connections, as a long pause or a lost network would. */
    public final void freeze() {
        // The parent comes first, so that it starts no child that would be missed.
        signal("STOP", List.of(process.toHandle()));
        signal("STOP", process.descendants().toList());
    }

    public final void thaw() {
        signal("CONT", process.descendants().toList());
        signal("CONT", List.of(process.toHandle()));
    }

    /** Ends the server and its children as {@code kill -9} does. */
    public final void kill() {
        if (process.isAlive() && process.children().findAny().isPresent()) {
            freeze();
            process.descendants().forEach(ProcessHandle::destroyForcibly);
        }
        process.destroyForcibly().onExit().join();
    }

    /** Starts again on the same port, with whatever it had written to its folder. */
    public final void restart() {
        kill();
        launch();
    }

    public static void signal(String name, List<ProcessHandle> processes) {
        if (!processes.isEmpty()) {
            String ids = processes.stream().map(each -> " " + each.pid()).collect(joining());
            run(List.of("sh", "-c", "kill -" + name + ids));
        }
    }

    /** Runs a program to its end, and returns what it printed. */
    static String run(List<String> command) {
        try {
            Process started =
                    new ProcessBuilder(command).redirectErrorStream(true).start();
            return new String(started.getInputStream().readAllBytes(), UTF_8).strip();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        kill();
        FileSystemUtils.deleteRecursively(folder.toFile());
    }
}
