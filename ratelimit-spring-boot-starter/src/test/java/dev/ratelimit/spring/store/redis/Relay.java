package dev.ratelimit.spring.store.redis;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.atomic.AtomicBoolean;

/** Passes connections on to a port on loopback, and can cut one just as a reply comes back. */
final class Relay implements AutoCloseable {

    private final ServerSocket listener = new ServerSocket(0, 8, InetAddress.getLoopbackAddress());
    private final AtomicBoolean loseReply = new AtomicBoolean();

    Relay(int target) throws IOException {
        inBackground(() -> {
            while (true) {
                Socket client = listener.accept();
                Socket server = new Socket(InetAddress.getLoopbackAddress(), target);
                inBackground(() -> pump(client, server, new AtomicBoolean()));
                inBackground(() -> pump(server, client, loseReply));
            }
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    void loseNextReply() {
        loseReply.set(true);
    }

    private static void pump(Socket from, Socket to, AtomicBoolean cut) throws IOException {
        try (from;
                to) {
            byte[] buffer = new byte[8192];
            int length;
            while ((length = from.getInputStream().read(buffer)) > 0 && !cut.getAndSet(false)) {
                to.getOutputStream().write(buffer, 0, length);
            }
        }
    }

    private static void inBackground(SocketWork work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException closed) {
                // The end of a socket is the end of its work.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }

    private interface SocketWork {
        void run() throws IOException;
    }
}
