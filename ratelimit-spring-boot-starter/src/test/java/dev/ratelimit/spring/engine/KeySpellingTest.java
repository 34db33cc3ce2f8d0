package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.Random;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class KeySpellingTest {

    private static final Key LOGIN = KeyFuzzer.key("param:a");

    @Test
    void anyValuesGiveAKeyThatNoOthersShare() {
        String[] pieces = {
            "|", "\\", "ip=", "none", "sha256=", "a", "A", " ", "\0", "\u2003", "ß", "ẞ", "İ", "Σ", "😀", "header:",
            "IP"
        };
        Random random = new Random(19);
        Supplier<String> text = () -> random.ints(random.nextInt(5), 0, pieces.length)
                .mapToObj(index -> pieces[index])
                .collect(Collectors.joining());
        for (int i = 0; i < 5000; i++) {
            KeyFuzzer.check(text.get(), text.get());
        }
    }

    @ParameterizedTest
    @CsvSource({"admin, ADMİN", "admin, admın", "straße, STRASSE", "straße, STRAẞE", "οδος, ΟΔΟΣ", "kim, \u212Aim"})
    void namesThatALoginMayTakeForOneAreOneKey(String name, String other) {
        assertThat(KeyFuzzer.spell(LOGIN, other, "")).isEqualTo(KeyFuzzer.spell(LOGIN, name, ""));
    }

    @Test
    void aTypedKeyIsNormalisedPartByPart() {
        Key key = KeyFuzzer.key("param:a", "header:b");

        assertThat(key.normalize("Ann\\|X |Secret")).isEqualTo(KeyFuzzer.spell(key, "ann|x", "Secret"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "header",
                "header:",
                "header:X-Key|ip",
                "header:<name>",
                "path:{id}",
                "param:a|ip",
                "ip:4",
                "user+ip"
            })
    void aPartThatWouldAlwaysBeMissingIsRefused(String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> KeyPart.parse(text, Set.of()))
                .withMessageContaining(text);
    }
}
