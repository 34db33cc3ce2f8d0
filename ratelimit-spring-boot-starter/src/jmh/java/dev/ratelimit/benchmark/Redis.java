package dev.ratelimit.benchmark;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;

/** An empty redis-server on loopback, for one measurement. */
final class Redis implements AutoCloseable {

    /** The system property that tells a benchmark's JVM the port. */
    static final String PORT = "benchmark.redis.port";

    final int port;
    private final Process process;

    Redis() throws IOException {
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        process = new ProcessBuilder("redis-server", "--bind", "127.0.0.1", "--port", "" + port, "--save", "")
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .start();
    }

    @Override
    public void close() {
        process.destroy();
        process.onExit().join();
    }
}
