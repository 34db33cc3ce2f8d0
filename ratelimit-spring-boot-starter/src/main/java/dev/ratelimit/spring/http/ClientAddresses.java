package dev.ratelimit.spring.http;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.spring.engine.Addresses;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.support.LogOnce;
import inet.ipaddr.IPAddress;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Finds a request's client: the peer or, through trusted proxies, the rightmost entry that is not one of them. */
public final class ClientAddresses {

    private static final int MOST_PROXIES = 32;
    private static final int IGNORED_BEFORE_HINT = 10;
    private static final Client NOBODY = new Client(Caller.NO_ADDRESS, null, false);

    private final Predicate<IPAddress> trustedProxies;
    private final String header;
    private final boolean rfc7239;
    private final int ipv6Prefix;
    private final AtomicInteger ignoredHeaders = new AtomicInteger();
    private final LogOnce hint = new LogOnce();

    /** Proxies, IPv6 clients and odd spellings, whose parsing takes longer than all the rest of a decision. */
    private final Cache<String, Client> parsed =
            Caffeine.newBuilder().executor(Runnable::run).maximumSize(4096).build();

    /**
     * An address.
     *
     * @param key how keys spell it
     * @param parsed null if the text was no address, or is the key itself and nobody has needed more
     */
    public record Client(String key, @Nullable IPAddress parsed, boolean trusted) {

        /** Returns the exact address, if there is one. */
        public @Nullable IPAddress ip() {
            return parsed != null ? parsed : DottedQuad.read(key);
        }
    }

    /** Creates a reader that believes {@code header} from {@code trustedProxies}. */
    public ClientAddresses(Predicate<IPAddress> trustedProxies, String header, int ipv6Prefix) {
        this.trustedProxies = trustedProxies;
        this.header = header;
        this.rfc7239 = header.equalsIgnoreCase("Forwarded");
        this.ipv6Prefix = ipv6Prefix;
    }

    /** Returns the name of the header in which proxies name the client. */
    public String header() {
        return header;
    }

    /** Returns the client behind a hop. */
    public Client of(Hop hop) {
        if (hop.lines().isEmpty() && hop.peer() != null && DottedQuad.bits(hop.peer()) >= 0) {
            return new Client(hop.peer(), null, false);
        }
        Client client = hop.peer() == null ? NOBODY : parse(ForwardedEntries.host(hop.peer()));
        if (hop.lines().isEmpty()) {
            return client;
        }
        if (!client.trusted()) {
            noteIgnoredHeader();
            return client;
        }
        ForwardedEntries entries = new ForwardedEntries(hop.lines(), rfc7239);
        for (int hops = 0; client.trusted() && hops < MOST_PROXIES; hops++) {
            String entry = entries.next();
            Client sender = entry == null ? NOBODY : parse(entry);
            if (sender.ip() == null) {
                // The last proxy answers for an entry that is no address. A key made of it would be a fresh budget.
                break;
            }
            client = sender;
        }
        return client;
    }

    private Client parse(String text) {
        if (text.length() > Addresses.LONGEST) {
            return NOBODY;
        }
        Client known = parsed.policy().getIfPresentQuietly(text);
        if (known != null) {
            return known;
        }
        IPAddress plain = DottedQuad.read(text);
        return plain != null && !trustedProxies.test(plain)
                ? new Client(text, plain, false)
                : parsed.get(text, this::read);
    }

    private Client read(String text) {
        IPAddress ip = Addresses.parse(text);
        if (ip == null) {
            return NOBODY;
        }
        IPAddress network = ip.isIPv4() || ipv6Prefix == ip.getBitCount() ? ip : ip.toPrefixBlock(ipv6Prefix);
        return new Client(network.toCanonicalString(), ip, trustedProxies.test(ip));
    }

    private void noteIgnoredHeader() {
        if (ignoredHeaders.get() < IGNORED_BEFORE_HINT && ignoredHeaders.incrementAndGet() == IGNORED_BEFORE_HINT) {
            hint.log(
                    "Requests keep arriving with " + header
                            + " from an untrusted peer, so it is ignored. If this application is behind a "
                            + "proxy, all its clients share one budget: list the proxy in ratelimit.trusted-proxies",
                    null);
        }
    }
}
