package com.example;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** The packaged application and its servers, on loopback, each with a log beside the jar. */
final class Processes {

    static final String JAR = System.getProperty("jar");

    private final List<Process> started = new ArrayList<>();

    record Application(Process process, int port, Path output) {

        void awaitStart() throws IOException {
            await().atMost(Duration.ofMinutes(2)).until(() -> !process.isAlive() || log().contains("Started Consumer"));
            assertThat(log()).contains("Started Consumer");
        }

        String log() throws IOException {
            return Files.readString(output);
        }
    }

    Application application(String name, List<String> arguments) throws IOException {
        int port = freePort();
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-Xlog:class+load:file=" + name + ".classes::filecount=0",
                "-Dspring.aot.enabled=" + Boolean.getBoolean("aot"),
                "-jar",
                JAR,
                "--server.address=127.0.0.1",
                "--server.port=" + port));
        command.addAll(arguments);
        return new Application(run(name, command), port, beside(name + ".log"));
    }

    /** Returns its port. */
    int redis() throws IOException {
        int port = freePort();
        run("redis", List.of("redis-server", "--bind", "127.0.0.1", "--port", "" + port, "--save", ""));
        return port;
    }

    /** Returns its port, or 0 where it is not installed, which only CI does not forgive. */
    int memcached() throws IOException {
        int port = freePort();
        try {
            run("memcached", List.of("memcached", "-l", "127.0.0.1", "-p", "" + port, "-u", "nobody"));
            return port;
        } catch (IOException missing) {
            if (Boolean.parseBoolean(System.getenv("CI"))) {
                throw missing;
            }
            return 0;
        }
    }

    static Path beside(String name) {
        return Path.of(JAR).resolveSibling(name);
    }

    private Process run(String name, List<String> command) throws IOException {
        Process process = new ProcessBuilder(command)
                .directory(new File(JAR).getParentFile())
                .redirectErrorStream(true)
                .redirectOutput(beside(name + ".log").toFile())
                .start();
        started.add(process);
        return process;
    }

    void stop() {
        started.forEach(Process::destroy);
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }
}
