package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.store.Fingerprint;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Stream;

/** What holds for any values in a key. Jazzer calls this, and so does a seeded test. */
public final class KeyFuzzer {

    private static final String FALLBACK = "ip=" + Caller.NO_ADDRESS;
    private static final Key ONE = key("header:a");
    private static final Key TWO = key("header:a", "header:b");
    private static final Key LOGIN = key("param:a");

    private KeyFuzzer() {}

    public static void fuzzerTestOneInput(byte[] input) {
        String[] values = new String(input, StandardCharsets.UTF_8).split("\n", 2);
        check(values[0], values.length == 2 ? values[1] : "");
    }

    /** A key from which the values can be read back is shared with no other values. */
    static void check(String a, String b) {
        String single = spell(ONE, a, b);
        assertThat(single.equals(FALLBACK) ? null : single.replaceFirst("^\\\\", ""))
                .isEqualTo(present(a));
        assertThat(single).doesNotStartWith(Fingerprint.PREFIX);
        assertThat(single.startsWith("ip=")).isEqualTo(a.isBlank());
        assertThat(readBack(spell(TWO, a, b))).containsExactly(present(a), present(b));

        String login = spell(LOGIN, a, b);
        assertThat(LOGIN.normalize(login)).isEqualTo(login);
        assertThat(spell(LOGIN, " " + a.toLowerCase(Locale.ROOT) + "\t", b)).isEqualTo(login);
        if (a.equalsIgnoreCase(b)) {
            assertThat(spell(LOGIN, b, a)).isEqualTo(login);
        }
        try {
            KeyPart part = KeyPart.parse(a, Set.of(b));
            assertThat(KeyPart.parse(part.toString(), Set.of(b))).isEqualTo(part);
        } catch (IllegalArgumentException refused) {
            assertThat(refused).hasMessageFindingMatch("is not a key part|no KeyResolver bean");
        }
    }

    static Key key(String... parts) {
        return new Key(
                Stream.of(parts).map(part -> KeyPart.parse(part, Set.of())).toList());
    }

    static String spell(Key key, String a, String b) {
        Caller caller = new Caller() {
            @Override
            public String read(KeyPart part) {
                return part.name().equals("a") ? a : b;
            }
        };
        return key.of(caller, part -> null);
    }

    private static String present(String value) {
        return value.isBlank() ? null : value;
    }

    private static List<String> readBack(String key) {
        List<String> values = new ArrayList<>();
        StringBuilder value = new StringBuilder();
        for (int i = 0, start = 0; i <= key.length(); i++) {
            if (i == key.length() || key.charAt(i) == '|') {
                values.add(key.substring(start, i).equals(FALLBACK) ? null : value.toString());
                value.setLength(0);
                start = i + 1;
            } else {
                value.append(key.charAt(key.charAt(i) == '\\' ? ++i : i));
            }
        }
        return values;
    }
}
