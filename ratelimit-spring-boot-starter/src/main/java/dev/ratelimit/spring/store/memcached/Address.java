package dev.ratelimit.spring.store.memcached;

import dev.ratelimit.spring.support.InvalidSettingException;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Where a server listens. */
record Address(String host, int port) {

    private static final String PROPERTY = "ratelimit.memcached.servers";
    private static final Pattern FORM = Pattern.compile("([\\w.-]+|\\[[\\p{XDigit}:.]+])(?::(\\d{1,5}))?");
    private static final int DEFAULT_PORT = 11211;

    /** Reads the servers. Other clients' lists have spaces between them, so those part them too. */
    static List<Address> parse(List<String> servers) {
        List<Address> addresses = servers.stream()
                .flatMap(text -> Stream.of(text.strip().split("[\\s\\h,;]+")))
                .filter(text -> !text.isEmpty())
                .map(Address::parse)
                .distinct()
                .toList();
        if (addresses.isEmpty()) {
            throw new InvalidSettingException(
                    PROPERTY, null, "The Memcached store needs its servers, such as cache1:11211, cache2:11211.");
        }
        return addresses;
    }

    private static Address parse(String text) {
        Matcher parts = FORM.matcher(text.toLowerCase(Locale.ROOT));
        int port = !parts.matches() ? 0 : parts.group(2) == null ? DEFAULT_PORT : Integer.parseInt(parts.group(2));
        if (port < 1 || port > 0xFFFF || parts.group(1).chars().allMatch(Character::isDigit)) {
            throw new InvalidSettingException(PROPERTY, text, "Use host:port, such as cache1:11211 or [::1]:11211.");
        }
        return new Address(parts.group(1), port);
    }

    /**
     * Returns this server's claim to a name, which goes to the highest (rendezvous hashing). So the order of the list does
     * not matter, and a new server takes only its own share. Stored keys are found by this, so it must never change.
     */
    long claimTo(String name) {
        long mixed = ((long) (31 * host.hashCode() + port) << Integer.SIZE) + name.hashCode();
        for (int round = 0; round < 3; round++) {
            mixed = (mixed ^ (mixed >>> Integer.SIZE)) * 0x9E3779B97F4A7C15L;
        }
        return mixed;
    }

    @Override
    public String toString() {
        return host + ":" + port;
    }
}
