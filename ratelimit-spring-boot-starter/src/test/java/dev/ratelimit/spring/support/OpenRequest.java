package dev.ratelimit.spring.support;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A GET on a connection of its own, which the test can leave waiting or hang up. */
public final class OpenRequest implements AutoCloseable {

    private final Socket socket;

    public OpenRequest(TestApp app, String path, String... headerLines) {
        this(app.port(), path, headerLines);
    }

    public OpenRequest(int port, String path, String... headerLines) {
        String headers = Stream.of(headerLines).map(line -> line + "\r\n").collect(Collectors.joining());
        try {
            socket = new Socket(InetAddress.getByAddress(new byte[] {127, 0, 0, 1}), port);
            socket.setSoTimeout(60_000);
            socket.getOutputStream()
                    .write(("GET " + path + " HTTP/1.1\r\nHost: localhost\r\n" + headers + "\r\n")
                            .getBytes(StandardCharsets.ISO_8859_1));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Waits for the response to begin. */
    public int status() {
        try {
            return Integer.parseInt(
                    new String(socket.getInputStream().readNBytes(12), StandardCharsets.ISO_8859_1).substring(9));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        try {
            socket.close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
