package dev.ratelimit.spring.http;

import inet.ipaddr.IPAddress;
import inet.ipaddr.ipv4.IPv4Address;
import org.jspecify.annotations.Nullable;

/** Recognises an IPv4 address that is already spelt as its key, as nearly all are. */
final class DottedQuad {

    private DottedQuad() {}

    static @Nullable IPAddress read(String text) {
        long bits = bits(text);
        return bits < 0 ? null : new IPv4Address((int) bits);
    }

    /** Returns the address, or -1 unless the text is four numbers up to 255 without leading zeros. */
    static long bits(String text) {
        long address = 0;
        int at = 0;
        for (int part = 0; part < 4; part++) {
            if (part > 0 && (at == text.length() || text.charAt(at++) != '.')) {
                return -1;
            }
            int start = at;
            int number = 0;
            while (at < text.length() && at < start + 3 && text.charAt(at) >= '0' && text.charAt(at) <= '9') {
                number = number * 10 + text.charAt(at++) - '0';
            }
            if (at == start || number > 255 || (at > start + 1 && text.charAt(start) == '0')) {
                return -1;
            }
            address = address << 8 | number;
        }
        return at == text.length() ? address : -1;
    }
}
