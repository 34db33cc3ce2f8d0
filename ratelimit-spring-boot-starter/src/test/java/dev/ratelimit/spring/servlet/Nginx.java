package dev.ratelimit.spring.servlet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.spring.support.TestApp;
import dev.ratelimit.spring.support.TestApp.RawResponse;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/** A real nginx in front of an application. It and its clients are told apart by their addresses on loopback. */
final class Nginx implements AutoCloseable {

    private static final String CONFIGURATION = """
            daemon off;
            master_process off;
            pid nginx.pid;
            events {}
            http {
                access_log off;
                client_body_temp_path body;
                proxy_temp_path proxy;
                fastcgi_temp_path fastcgi;
                uwsgi_temp_path uwsgi;
                scgi_temp_path scgi;
                server {
                    listen 127.0.0.1:%d;
                    location / {
                        proxy_bind %s;
                        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
                        proxy_pass http://127.0.0.1:%d;
                    }
                }
            }
            """;

    private final InetAddress loopback = InetAddress.getAllByName("127.0.0.1")[0];
    private final int port;
    private final Process process;

    Nginx(Path program, Path folder, String ownAddress, int applicationPort) throws IOException {
        try (ServerSocket free = new ServerSocket(0, 1, loopback)) {
            port = free.getLocalPort();
        }
        Files.writeString(folder.resolve("nginx.conf"), CONFIGURATION.formatted(port, ownAddress, applicationPort));
        Path log = folder.resolve("nginx.log");
        process = new ProcessBuilder(program.toString(), "-p", folder + "/", "-c", "nginx.conf", "-e", "stderr")
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        // It writes this file once it listens.
        await().atMost(Duration.ofSeconds(60))
                .until(() -> Files.exists(folder.resolve("nginx.pid")) || !process.isAlive());
        assertThat(process.isAlive()).as(Files.readString(log)).isTrue();
    }

    int statusFor(String client, String path, String claimedAddress) throws IOException {
        try (Socket socket = new Socket(loopback, port, InetAddress.getAllByName(client)[0], 0)) {
            String request = "GET " + path + " HTTP/1.0\r\nX-Forwarded-For: " + claimedAddress + "\r\n\r\n";
            return RawResponse.of(TestApp.exchange(socket, request)).status();
        }
    }

    @Override
    public void close() {
        process.destroy();
        process.onExit().join();
    }
}
