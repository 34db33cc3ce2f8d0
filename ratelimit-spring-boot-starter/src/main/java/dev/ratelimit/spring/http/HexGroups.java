package dev.ratelimit.spring.http;

import inet.ipaddr.ipv6.IPv6Address;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/** Reads an IPv6 address in the plain forms that nearly all have, and spells the key of its network. */
final class HexGroups {

    private static final int GROUPS = 8;
    private static final int GROUP_BITS = 16;
    private static final long IPV4_MAPPED = 0xFFFF;

    private HexGroups() {}

    /** Returns null unless the text is only groups of hex digits, with one gap or none, and no IPv4 address. */
    static @Nullable IPv6Address read(String text) {
        int[] groups = new int[GROUPS];
        int count = 0;
        int gap = text.startsWith("::") ? 0 : -1;
        for (int at = gap == 0 ? 2 : 0; at < text.length(); ) {
            int start = at;
            int group = 0;
            while (at < text.length() && at < start + 4 && HexFormat.isHexDigit(text.charAt(at))) {
                group = group << 4 | HexFormat.fromHexDigit(text.charAt(at++));
            }
            if (at == start || count == GROUPS) {
                return null;
            }
            groups[count++] = group;
            if (gap < 0 && text.startsWith("::", at)) {
                gap = count;
                at += 2;
            } else if (at < text.length() && (text.charAt(at++) != ':' || at == text.length())) {
                return null;
            }
        }
        if ((gap < 0) != (count == GROUPS)) {
            return null;
        }
        long[] halves = new long[2];
        for (int i = 0; i < count; i++) {
            int position = i < gap ? i : i + GROUPS - count;
            halves[position / 4] |= (long) groups[i] << ((3 - position % 4) * GROUP_BITS);
        }
        return halves[0] == 0 && halves[1] >>> 32 == IPV4_MAPPED ? null : new IPv6Address(halves[0], halves[1]);
    }

    /** Spells the network of an address as RFC 5952 does. With all 128 bits it has no length. */
    static String network(IPv6Address address, int length) {
        int[] groups = new int[GROUPS];
        int gap = -1;
        int gapLength = 1;
        for (int i = 0, zeros = 0; i < GROUPS; i++) {
            int hostBits = Math.max(0, Math.min(GROUP_BITS, (i + 1) * GROUP_BITS - length));
            groups[i] = address.getSegment(i).getSegmentValue() >> hostBits << hostBits;
            zeros = groups[i] == 0 ? zeros + 1 : 0;
            if (zeros > gapLength) {
                gapLength = zeros;
                gap = i + 1 - zeros;
            }
        }
        StringBuilder text = new StringBuilder(44);
        for (int i = 0; i < GROUPS; i += i == gap ? gapLength : 1) {
            if (i == gap) {
                text.append("::");
            } else {
                if (i > 0 && (gap < 0 || i != gap + gapLength)) {
                    text.append(':');
                }
                for (int shift = Math.max(0, (31 - Integer.numberOfLeadingZeros(groups[i])) & ~3);
                        shift >= 0;
                        shift -= 4) {
                    text.append(Character.forDigit((groups[i] >> shift) & 0xF, 16));
                }
            }
        }
        return length == GROUPS * GROUP_BITS
                ? text.toString()
                : text.append('/').append(length).toString();
    }
}
