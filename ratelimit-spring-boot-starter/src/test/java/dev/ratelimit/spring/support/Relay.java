package dev.ratelimit.spring.support;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Arrays;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;

/** The network in front of a server on loopback. It outlasts the server's restarts, and can delay, lose and cut. */
public final class Relay implements AutoCloseable {

    /** A state that delays or loses something does so on a connection once that has carried its trigger. */
    public enum State {
        WORKING,
        /** Connections are cut, and new ones are closed at once. */
        DOWN,
        /** Replies wait until the state changes. */
        DELAYING_REPLIES,
        /** The server gets everything, and its replies vanish. */
        LOSING_REPLIES,
        /** The server gets nothing, the request with the trigger included. */
        LOSING_REQUESTS,
        /** The server gets the request, and the connection is cut in place of the reply. This happens once. */
        CUTTING_A_REPLY
    }

    private final ServerSocket listener;
    private final Set<Socket> clients = ConcurrentHashMap.newKeySet();
    private final Queue<String> sent = new ConcurrentLinkedQueue<>();
    private final AtomicBoolean hasLost = new AtomicBoolean();
    private final int target;
    private final Duration latency;

    private volatile State state = State.WORKING;
    private volatile Pattern trigger = Pattern.compile("");
    private volatile CompletableFuture<?> gate = CompletableFuture.completedFuture(null);

    public Relay(int target) {
        this(target, Duration.ZERO);
    }

    /** Makes each reply late by the latency, however many others are on their way. */
    public Relay(int target, Duration latency) {
        this.target = target;
        this.latency = latency;
        try {
            listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        inBackground(() -> {
            while (true) {
                Socket client = listener.accept();
                inBackground(() -> serve(client));
            }
        });
    }

    public int port() {
        return listener.getLocalPort();
    }

    /** Returns all that clients have sent. */
    public String sent() {
        return String.join("", sent);
    }

    /** Returns whether anything has vanished in the present state. */
    public boolean hasLost() {
        return hasLost.get();
    }

    public void withholdRepliesUntil(CompletableFuture<?> release) {
        gate = release;
    }

    public void become(State next) {
        become(next, "");
    }

    /**
     * Enters a state whose trigger is a regular expression. Cuts the connections when a loss ends, as TCP would not carry
     * on after a gap.
     */
    public void become(State next, String regex) {
        CompletableFuture<?> ended = gate;
        gate = next == State.DELAYING_REPLIES ? new CompletableFuture<>() : CompletableFuture.completedFuture(null);
        if (next == State.DOWN || state == State.LOSING_REPLIES || state == State.LOSING_REQUESTS) {
            state = State.DOWN;
            clients.forEach(client -> quietly(client::close));
        }
        hasLost.set(false);
        trigger = Pattern.compile(regex);
        state = next;
        ended.complete(null);
    }

    private void serve(Socket client) throws IOException {
        clients.add(client);
        try (client;
                Socket server = new Socket(InetAddress.getLoopbackAddress(), target)) {
            client.setTcpNoDelay(true);
            server.setTcpNoDelay(true);
            AtomicBoolean triggered = new AtomicBoolean();
            inBackground(() -> passReplies(server, client, triggered));
            passRequests(client, server, triggered);
        } finally {
            clients.remove(client);
        }
    }

    private void passRequests(Socket client, Socket server, AtomicBoolean triggered) throws IOException {
        byte[] buffer = new byte[65_536];
        boolean intact = true;
        StringBuilder sinceArmed = new StringBuilder();
        for (int length; (length = client.getInputStream().read(buffer)) > 0 && state != State.DOWN; ) {
            // H2 sends two bytes for each letter.
            String request = new String(buffer, 0, length, ISO_8859_1).replace("\0", "");
            sent.add(request);
            boolean isArmed = state != State.WORKING;
            if (!isArmed) {
                sinceArmed.setLength(0);
            }
            triggered.set(isArmed
                    && (triggered.get()
                            || trigger.matcher(sinceArmed.append(request)).find()));
            intact &= !loses(State.LOSING_REQUESTS, triggered);
            if (intact) {
                server.getOutputStream().write(buffer, 0, length);
            }
        }
    }

    private void passReplies(Socket server, Socket client, AtomicBoolean triggered) throws IOException {
        byte[] buffer = new byte[65_536];
        boolean intact = true;
        CompletableFuture<?> earlier = CompletableFuture.completedFuture(null);
        try (server) {
            for (int length; (length = server.getInputStream().read(buffer)) > 0 && state != State.DOWN; ) {
                if (state == State.CUTTING_A_REPLY && triggered.get() && !hasLost.getAndSet(true)) {
                    return;
                }
                intact &= !loses(State.LOSING_REPLIES, triggered);
                if (intact) {
                    byte[] reply = Arrays.copyOf(buffer, length);
                    boolean isSpared = state == State.DELAYING_REPLIES && !triggered.get();
                    earlier = CompletableFuture.allOf(earlier, isSpared ? earlier : gate, due())
                            .thenRun(
                                    () -> quietly(() -> client.getOutputStream().write(reply)));
                }
            }
        } finally {
            var unused = earlier.whenComplete((done, error) -> quietly(client::close));
        }
    }

    private CompletableFuture<?> due() {
        return latency.isZero()
                ? CompletableFuture.completedFuture(null)
                : new CompletableFuture<Boolean>().completeOnTimeout(true, latency.toNanos(), NANOSECONDS);
    }

    private boolean loses(State losing, AtomicBoolean triggered) {
        boolean loses = state == losing && triggered.get();
        if (loses) {
            hasLost.set(true);
        }
        return loses;
    }

    private static void inBackground(SocketWork work) {
        Thread thread = new Thread(() -> quietly(work));
        thread.setDaemon(true);
        thread.start();
    }

    private static void quietly(SocketWork work) {
        try {
            work.run();
        } catch (IOException closed) {
            // Sockets are closed on purpose here, and that ends their work.
        }
    }

    @Override
    public void close() {
        quietly(listener::close);
        become(State.DOWN);
    }

    private interface SocketWork {
        void run() throws IOException;
    }
}
