package dev.ratelimit.spring.support;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URLDecoder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** A real {@code memcached} on loopback. */
public final class MemcachedServer extends ServerProcess {

    private static final Pattern ITEM = Pattern.compile("key=(\\S+) exp=(\\S+)");

    private final List<String> command = new ArrayList<>();

    private MemcachedServer(Path program, String... flags) {
        super("memcached");
        command.addAll(List.of(program.toString(), "-l", "127.0.0.1", "-p", String.valueOf(port()), "-t", "1"));
        // Items that move between queues could be missed by a listing.
        command.addAll(List.of("-o", "no_lru_maintainer"));
        command.addAll(isRoot() ? List.of("-u", "nobody") : List.of());
        command.addAll(List.of(flags));
        launch();
    }

    public static MemcachedServer start(String... flags) {
        return new MemcachedServer(Programs.require("memcached"), flags);
    }

    @Override
    List<String> command() {
        return command;
    }

    @Override
    boolean isReady(String log) {
        try {
            return ask("version", "\r\n").startsWith("VERSION");
        } catch (UncheckedIOException notYet) {
            return false;
        }
    }

    /** Sends a command of the text protocol, and returns the answer once it ends as given. */
    public String ask(String request, String ending) {
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port())) {
            socket.setSoTimeout(30_000);
            socket.getOutputStream().write((request + "\r\n").getBytes(ISO_8859_1));
            String answer = "";
            byte[] buffer = new byte[65_536];
            for (int length;
                    !answer.endsWith(ending)
                            && (length = socket.getInputStream().read(buffer)) > 0; ) {
                answer += new String(buffer, 0, length, ISO_8859_1);
            }
            return answer;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Returns each key with the Unix time at which it expires, or -1 if it never does. */
    public Map<String, Long> expiries() {
        Map<String, Long> items = new TreeMap<>();
        ITEM.matcher(ask("lru_crawler metadump all", "END\r\n"))
                .results()
                .forEach(item -> items.put(URLDecoder.decode(item.group(1), UTF_8), Long.valueOf(item.group(2))));
        return items;
    }
}
