package dev.ratelimit.spring.support;

/** Makes texts that differ only in letter case equal. */
public final class LetterCase {

    /** Lower-casing a dotted capital I leaves this behind, where a comparison that ignores case sees a plain i. */
    private static final int DOT_ABOVE = 0x307;

    private LetterCase() {}

    /**
     * Returns the one spelling, in linear time. {@link String#toLowerCase} and {@link String#toUpperCase} take
     * quadratic time over letters that become two, and keep apart some that {@link String#equalsIgnoreCase} does not.
     */
    public static String fold(String text) {
        int folded = 0;
        while (folded < text.length() && text.charAt(folded) < 128 && !Character.isUpperCase(text.charAt(folded))) {
            folded++;
        }
        if (folded == text.length()) {
            return text;
        }
        StringBuilder result = new StringBuilder(text.length());
        text.codePoints().forEach(original -> {
            int letter = Character.toLowerCase(Character.toUpperCase(original));
            if (letter == 'ß') {
                result.append("ss");
            } else if (letter != DOT_ABOVE) {
                result.appendCodePoint(letter);
            }
        });
        return result.toString();
    }
}
