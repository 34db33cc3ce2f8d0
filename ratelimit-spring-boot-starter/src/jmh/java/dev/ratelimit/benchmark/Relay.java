package dev.ratelimit.benchmark;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;

/**
 * Puts a server a millisecond away. One thread reads every connection and another sends what is due, so nothing spins,
 * and what a client sends in a row travels side by side, as on a wire. Answers pass at once.
 */
final class Relay implements AutoCloseable {

    private static final long DELAY_NANOS = 1_000_000;

    private record Onward(SocketChannel to, boolean isDelayed) {}

    private record Packet(SocketChannel to, ByteBuffer bytes, long due) {}

    private final InetSocketAddress server;
    private final Selector selector = Selector.open();
    private final ServerSocketChannel listener = ServerSocketChannel.open();
    private final ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 16);
    private final BlockingQueue<Packet> onTheWire = new LinkedBlockingQueue<>();
    private final Thread reader = new Thread(this::readAll, "relay-reader");
    private final Thread sender = new Thread(this::sendWhenDue, "relay-sender");

    Relay(int serverPort) throws IOException {
        server = new InetSocketAddress(InetAddress.getLoopbackAddress(), serverPort);
        listener.bind(new InetSocketAddress(server.getAddress(), 0), 1024)
                .configureBlocking(false)
                .register(selector, SelectionKey.OP_ACCEPT);
        reader.start();
        sender.start();
    }

    int port() {
        return listener.socket().getLocalPort();
    }

    private void readAll() {
        try (selector) {
            while (!reader.isInterrupted()) {
                selector.select(this::serve);
            }
            for (SelectionKey key : selector.keys()) {
                key.channel().close();
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void serve(SelectionKey key) {
        if (!(key.attachment() instanceof Onward onward)) {
            accept();
            return;
        }
        SocketChannel from = (SocketChannel) key.channel();
        try {
            if (from.read(buffer.clear()) < 0) {
                hangUp(from, onward.to);
            } else if (onward.isDelayed) {
                ByteBuffer copy = ByteBuffer.allocate(buffer.position()).put(buffer.flip());
                onTheWire.add(new Packet(onward.to, copy.flip(), System.nanoTime() + DELAY_NANOS));
            } else {
                send(onward.to, buffer.flip());
            }
        } catch (IOException reset) {
            hangUp(from, onward.to);
        }
    }

    private void accept() {
        try {
            SocketChannel client = listener.accept();
            SocketChannel store = SocketChannel.open(server);
            watch(client, new Onward(store, true));
            watch(store, new Onward(client, false));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void watch(SocketChannel from, Onward onward) throws IOException {
        from.setOption(StandardSocketOptions.TCP_NODELAY, true)
                .configureBlocking(false)
                .register(selector, SelectionKey.OP_READ, onward);
    }

    private void sendWhenDue() {
        try {
            while (true) {
                Packet packet = onTheWire.take();
                while (packet.due - System.nanoTime() > 0) {
                    LockSupport.parkNanos(packet.due - System.nanoTime());
                }
                send(packet.to, packet.bytes);
            }
        } catch (InterruptedException closed) {
            onTheWire.clear();
        }
    }

    private static void send(SocketChannel to, ByteBuffer bytes) {
        try {
            for (to.write(bytes); bytes.hasRemaining(); to.write(bytes)) {
                LockSupport.parkNanos(DELAY_NANOS / 20);
            }
        } catch (IOException reset) {
            hangUp(to);
        }
    }

    private static void hangUp(SocketChannel... ends) {
        try {
            for (SocketChannel end : ends) {
                end.close();
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        reader.interrupt();
        sender.interrupt();
    }
}
