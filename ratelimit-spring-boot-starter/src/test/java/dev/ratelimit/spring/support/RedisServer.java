package dev.ratelimit.spring.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.springframework.util.FileSystemUtils;

/** A real {@code redis-server} on loopback. The system property {@code redis.server} names another build of it. */
public final class RedisServer implements AutoCloseable {

    private final Path program = Programs.require(System.getProperty("redis.server", "redis-server"));
    private final int port = freePort();
    private final Path folder;
    private final List<String> flags;
    private Process process;

    private RedisServer(List<String> flags, String... settings) {
        this.flags = flags;
        try {
            folder = Files.createTempDirectory("redis");
            List<String> lines = new ArrayList<>(List.of("bind 127.0.0.1", "port " + port, "dir " + folder));
            lines.addAll(List.of(settings));
            Files.write(folder.resolve("redis.conf"), lines);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        process = launch();
    }

    /** Starts a server with extra lines of {@code redis.conf}, and waits until it listens. */
    public static RedisServer start(String... settings) {
        return new RedisServer(List.of("--save", ""), settings);
    }

    /** Starts a Sentinel with lines of {@code sentinel.conf}. */
    public static RedisServer sentinel(String... settings) {
        return new RedisServer(List.of("--sentinel"), settings);
    }

    public static int freePort() {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private Process launch() {
        List<String> command = new ArrayList<>(
                List.of(program.toString(), folder.resolve("redis.conf").toString()));
        command.addAll(flags);
        Path log = folder.resolve("redis.log");
        try {
            Process started = new ProcessBuilder(command)
                    .redirectErrorStream(true)
                    .redirectOutput(log.toFile())
                    .start();
            await().pollInterval(Duration.ofMillis(10))
                    .atMost(Duration.ofSeconds(60))
                    .until(() -> !started.isAlive() || Files.readString(log).matches("(?s).*(Ready to|Sentinel ID).*"));
            if (!started.isAlive()) {
                throw new IllegalStateException("Redis did not start: " + Files.readString(log));
            }
            return started;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public int port() {
        return port;
    }

    /** Returns the setting that points an application at this server. */
    public String property() {
        return "spring.data.redis.url=redis://127.0.0.1:" + port;
    }

    /** Runs {@code redis-cli} against this server and returns what it printed. */
    public String cli(String... arguments) {
        List<String> command = new ArrayList<>(
                List.of(Programs.require("redis-cli").toString(), "-h", "127.0.0.1", "-p", String.valueOf(port)));
        command.addAll(List.of(arguments));
        return run(command);
    }

    /** Stops the process without closing its connections, as a long pause or a lost network would. */
    public void freeze() {
        run(List.of("sh", "-c", "kill -STOP " + process.pid()));
    }

    public void thaw() {
        run(List.of("sh", "-c", "kill -CONT " + process.pid()));
    }

    public void kill() {
        process.destroyForcibly().onExit().join();
    }

    /** Starts again on the same port, without its data. */
    public void restart() {
        kill();
        process = launch();
    }

    private static String run(List<String> command) {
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
