package dev.ratelimit.spring.store;

import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;

/** A short name for a key that does not reveal it: {@code sha256=} and the first 128 bits of its digest in hex. */
public final class Fingerprint {

    /** How every fingerprint starts. Values from a request are escaped, so that none does. */
    public static final String PREFIX = "sha256=";

    /** A key that is longer than this is kept as its fingerprint. */
    public static final int LONGEST_KEPT = 64;

    private static final int BYTES = 16;

    private Fingerprint() {}

    /** Returns the fingerprint of a key. A fingerprint is its own. */
    public static String of(String key) {
        if (is(key)) {
            return key;
        }
        try {
            byte[] digest = MessageDigest.getInstance("SHA-256").digest(key.getBytes(StandardCharsets.UTF_8));
            return PREFIX + HexFormat.of().formatHex(digest, 0, BYTES);
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Returns whether a text has the form of a fingerprint. */
    public static boolean is(String text) {
        return text.length() == PREFIX.length() + 2 * BYTES
                && text.startsWith(PREFIX)
                && text.chars().skip(PREFIX.length()).allMatch(HexFormat::isHexDigit);
    }

    /** Returns a short key as it is and a long one's fingerprint, so that no key takes much memory. */
    public static String ifLong(String key) {
        return key.length() <= LONGEST_KEPT ? key : of(key);
    }
}
