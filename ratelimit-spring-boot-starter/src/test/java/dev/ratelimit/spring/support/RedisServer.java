package dev.ratelimit.spring.support;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A real {@code redis-server} on loopback. The system property {@code redis.server} names another build of it. */
public final class RedisServer extends ServerProcess {

    private final List<String> command = new ArrayList<>();

    private RedisServer(Path program, List<String> flags, String... settings) {
        super("redis");
        List<String> lines = new ArrayList<>(List.of("bind 127.0.0.1", "port " + port(), "dir " + folder));
        lines.addAll(List.of(settings));
        try {
            command.add(program.toString());
            command.add(Files.write(folder.resolve("redis.conf"), lines).toString());
            command.addAll(flags);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        launch();
    }

    /** Starts a server with extra lines of {@code redis.conf}, and waits until it listens. */
    public static RedisServer start(String... settings) {
        return new RedisServer(program(), List.of("--save", ""), settings);
    }

    /** Starts a Sentinel with lines of {@code sentinel.conf}. */
    public static RedisServer sentinel(String... settings) {
        return new RedisServer(program(), List.of("--sentinel"), settings);
    }

    private static Path program() {
        return Programs.require(System.getProperty("redis.server", "redis-server"));
    }

    @Override
    List<String> command() {
        return command;
    }

    @Override
    boolean isReady(String log) {
        return log.contains("Ready to") || log.contains("Sentinel ID");
    }

    /** Returns the setting that points an application at this server. */
    public String property() {
        return "spring.data.redis.url=redis://127.0.0.1:" + port();
    }

    /** Runs {@code redis-cli} against this server and returns what it printed. */
    public String cli(String... arguments) {
        List<String> line = new ArrayList<>(
                List.of(Programs.require("redis-cli").toString(), "-h", "127.0.0.1", "-p", String.valueOf(port())));
        line.addAll(List.of(arguments));
        return run(line);
    }
}
