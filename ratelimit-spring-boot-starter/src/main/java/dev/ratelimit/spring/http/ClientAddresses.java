package dev.ratelimit.spring.http;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.spring.engine.Addresses;
import dev.ratelimit.spring.engine.Caller;
import dev.ratelimit.spring.http.ProxyWarnings.Finding;
import inet.ipaddr.IPAddress;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Finds a request's client: the peer or, through trusted proxies, the rightmost entry that is not one of them. Proxies
 * are known either by their addresses or by their number.
 */
public final class ClientAddresses {

    /** No more entries of a header are followed. */
    public static final int MOST_PROXIES = 32;

    private static final Client NOBODY = new Client(Caller.NO_ADDRESS, null, false);

    private final Predicate<IPAddress> trustedProxies;
    private final int trustedHops;
    private final String header;
    private final ForwardedEntries.Format format;
    private final int ipv6Prefix;
    private final ProxyWarnings warnings;

    /** Proxies and odd spellings, whose parsing takes longer than all the rest of a decision. */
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
        this(trustedProxies, 0, header, ipv6Prefix);
    }

    private ClientAddresses(Predicate<IPAddress> trustedProxies, int trustedHops, String header, int ipv6Prefix) {
        this.trustedProxies = trustedProxies;
        this.trustedHops = trustedHops;
        this.header = header;
        this.format = ForwardedEntries.Format.of(header);
        this.ipv6Prefix = ipv6Prefix;
        this.warnings = new ProxyWarnings(header, trustedHops);
    }

    /** Returns a reader that believes {@code header} from the nearest proxies, the peer included, whoever they are. */
    public static ClientAddresses behind(int trustedHops, String header, int ipv6Prefix) {
        return new ClientAddresses(address -> false, trustedHops, header, ipv6Prefix);
    }

    /** Returns the name of the header in which proxies name the client. */
    public String header() {
        return header;
    }

    /** Returns the client behind a hop. */
    public Client of(Hop hop) {
        if (hop.lines().isEmpty()) {
            if (trustedHops > 0) {
                warnings.noteNoHeader();
            }
            return hop.peer() != null && DottedQuad.bits(hop.peer()) >= 0
                    ? new Client(hop.peer(), null, false)
                    : peerOf(hop);
        }
        Client peer = peerOf(hop);
        if (trustedHops == 0 && !peer.trusted()) {
            warnings.noteUntrustedPeer();
            return peer;
        }
        return follow(peer, new ForwardedEntries(hop.lines(), format));
    }

    /** Returns whether any peer at all is believed. */
    public boolean countsHops() {
        return trustedHops > 0;
    }

    /** Returns the peer of a hop, whatever its header says. */
    public Client peerOf(Hop hop) {
        return hop.peer() == null ? NOBODY : parse(ForwardedEntries.host(hop.peer()));
    }

    private Client follow(Client peer, ForwardedEntries entries) {
        Client client = peer;
        for (int hops = 0; hops < trustedHops || (client.trusted() && hops < MOST_PROXIES); hops++) {
            String entry = entries.next();
            if (entry == null) {
                warnings.note(trustedHops > 0 ? Finding.TOO_FEW_ENTRIES : Finding.FITS);
                return client;
            }
            Client sender = parse(entry);
            if (sender.ip() != null) {
                client = sender;
            } else if (hops + 1 >= trustedHops) {
                // The last proxy answers for a client that has no address. A key made of it would be a fresh budget.
                warnings.note(Finding.NO_ADDRESS);
                return client;
            }
        }
        if (warnings.watching()) {
            String further = entries.next();
            warnings.note(further != null && parse(further).ip() != null ? Finding.MORE_ENTRIES : Finding.FITS);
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
        IPAddress plain = text.indexOf(':') < 0 ? DottedQuad.read(text) : HexGroups.read(text);
        return plain != null && !trustedProxies.test(plain)
                ? new Client(plain.isIPv4() ? text : keyOf(plain), plain, false)
                : parsed.get(text, this::read);
    }

    private Client read(String text) {
        IPAddress ip = Addresses.parse(text);
        return ip == null ? NOBODY : new Client(keyOf(ip), ip, trustedProxies.test(ip));
    }

    private String keyOf(IPAddress ip) {
        return ip.isIPv4() ? ip.toCanonicalString() : HexGroups.network(ip.toIPv6(), ipv6Prefix);
    }
}
