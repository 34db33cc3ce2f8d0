package dev.ratelimit.spring.engine;

import dev.ratelimit.spring.support.Syntax;
import inet.ipaddr.AddressStringParameters.RangeParameters;
import inet.ipaddr.IPAddress;
import inet.ipaddr.IPAddressString;
import inet.ipaddr.IPAddressStringParameters;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A set of IP addresses and ranges. Nothing here asks DNS, and an IPv4-mapped address is its IPv4 address. */
public final class Addresses {

    /** No longer text is an address. */
    public static final int LONGEST = 64;

    private final List<IPAddress> ranges;

    private Addresses(List<IPAddress> ranges) {
        this.ranges = ranges;
    }

    /** Reads addresses and CIDR ranges. */
    public static Addresses of(List<String> ranges) {
        return new Addresses(Syntax.items(ranges).stream().map(Addresses::range).toList());
    }

    private static IPAddress range(String text) {
        IPAddress range = read(text);
        if (range == null) {
            throw new IllegalArgumentException("'" + text + "' is not an IP address or a CIDR range. Write it like "
                    + "192.0.2.7, 10.0.0.0/8 or 2001:db8::/32; host names are not looked up.");
        }
        return range.toPrefixBlock();
    }

    /** Returns one address, or null if the text is anything else. */
    public static @Nullable IPAddress parse(String text) {
        return text.indexOf('/') < 0 ? read(text) : null;
    }

    private static @Nullable IPAddress read(String text) {
        IPAddress address = text.length() > LONGEST ? null : new IPAddressString(text, Strict.FORMS).getAddress();
        if (address == null || address.isIPv4()) {
            return address;
        }
        return address.toIPv6().isIPv4Mapped()
                ? address.toIPv6().getEmbeddedIPv4Address()
                : address.toIPv6().removeZone();
    }

    public boolean contains(IPAddress address) {
        for (IPAddress range : ranges) {
            if (range.contains(address)) {
                return true;
            }
        }
        return false;
    }

    public boolean isEmpty() {
        return ranges.isEmpty();
    }

    /** Apart, so that the parser is loaded only where an address is read. */
    private static final class Strict {
        static final IPAddressStringParameters FORMS = new IPAddressStringParameters.Builder()
                .allowEmpty(false)
                .allowAll(false)
                .allowSingleSegment(false)
                .allowPrefixOnly(false)
                .allowWildcardedSeparator(false)
                .allow_inet_aton(false)
                .setRangeOptions(RangeParameters.NO_RANGE)
                .getIPv4AddressParametersBuilder()
                .allowBinary(false)
                .getParentBuilder()
                .getIPv6AddressParametersBuilder()
                .allowBinary(false)
                .allowBase85(false)
                .getParentBuilder()
                .toParams();
    }
}
