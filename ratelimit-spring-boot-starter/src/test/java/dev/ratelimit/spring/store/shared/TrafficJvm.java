package dev.ratelimit.spring.store.shared;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.spring.support.Relay;
import dev.ratelimit.spring.support.ServerProcess;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;

/** An instance in a JVM of its own, which can really be paused, and what its {@link Traffic} has recorded. */
final class TrafficJvm implements AutoCloseable {

    final int number;
    final Relay relay;
    final List<Attempt> attempts = new ArrayList<>();
    final List<LostCall> lost = new ArrayList<>();

    private final Path output;
    private final InputStream record;
    private final Process process;
    private String unfinishedLine = "";
    private boolean hasStopped;

    TrafficJvm(int number, StoreKind kind, String address, long longPeriodHours, Path folder) throws IOException {
        this.number = number;
        relay = StoreKind.relayTo(address);
        output = folder.resolve("instance-" + number + ".log");
        Path calls = Files.createFile(folder.resolve("calls-" + number + ".txt"));
        record = Files.newInputStream(calls);
        ProcessBuilder builder = new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx128m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                Traffic.class.getName(),
                String.valueOf(number),
                kind.name(),
                StoreKind.through(relay, address),
                String.valueOf(longPeriodHours),
                calls.toString());
        builder.environment().put("CLASSPATH", System.getProperty("java.class.path"));
        process = builder.redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
    }

    void pause() {
        ServerProcess.signal("STOP", List.of(process.toHandle()));
    }

    void resume() {
        ServerProcess.signal("CONT", List.of(process.toHandle()));
    }

    /** Waits for an attempt that has not been read yet. */
    void awaitAttempt(String description, Predicate<Attempt> wanted) {
        int known = attempts.size();
        await(
                description,
                () -> attempts.subList(known, attempts.size()).stream().anyMatch(wanted));
    }

    /** Ends the calls of the clients. The store goes on. */
    void stopClients() throws IOException {
        process.getOutputStream().write('\n');
        process.getOutputStream().flush();
        await("its clients to stop", () -> hasStopped);
    }

    private void await(String description, BooleanSupplier condition) {
        Instances.eventually()
                .alias("instance " + number + " waits for " + description)
                .until(() -> {
                    read();
                    return condition.getAsBoolean();
                });
    }

    /** Takes in what has been recorded since the last time. */
    void read() throws IOException {
        if (!process.isAlive()) {
            throw new AssertionError("Instance " + number + " has ended: " + Files.readString(output));
        }
        String text = unfinishedLine + new String(record.readAllBytes(), UTF_8);
        int end = text.lastIndexOf('\n') + 1;
        unfinishedLine = text.substring(end);
        for (String line : text.substring(0, end).lines().toList()) {
            if (line.equals(Traffic.STOPPED)) {
                hasStopped = true;
            } else if (line.startsWith(LostCall.MARK)) {
                lost.add(LostCall.parse(line));
            } else {
                attempts.add(Attempt.parse(line));
            }
        }
    }

    @Override
    public void close() throws IOException {
        process.destroyForcibly().onExit().join();
        record.close();
        relay.close();
    }
}
