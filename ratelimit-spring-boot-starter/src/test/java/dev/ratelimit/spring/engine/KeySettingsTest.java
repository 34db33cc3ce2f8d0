package dev.ratelimit.spring.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Keys and addresses as an application or an operator writes them. */
class KeySettingsTest {

    private static Key key(String... parts) {
        return new Key(Stream.of(parts)
                .map(part -> KeyPart.parse(part, Set.of("tenant")))
                .toList());
    }

    @ParameterizedTest
    @ValueSource(strings = {"bean:tenant", "param:user[name]", "header:X-Api-Key"})
    void aPartIsShownAsItWasWritten(String part) {
        assertThat(key(part)).hasToString(part);
    }

    @ParameterizedTest
    @CsvSource({"bean:other, [tenant]", "header:X[1], not a key part"})
    void aPartThatCouldNeverBeReadIsRefused(String part, String advice) {
        assertThatIllegalArgumentException().isThrownBy(() -> key(part)).withMessageContaining(advice);
    }

    @Test
    void aPathMustHaveTheVariableThatTheKeyReads() {
        Key key = key("ip", "path:id");
        List.of("/a/{id}", "/a/{id:[0-9]+}", "/a/{*id}").forEach(key::requireVariablesIn);

        assertThatIllegalArgumentException()
                .isThrownBy(() -> key.requireVariablesIn("/a/{idea}"))
                .withMessageContaining("no variable {id}");
    }

    @ParameterizedTest
    @CsvSource({"Ann|BOB, Ann|bob", "Ann|BOB|CY, Ann|bob|cy", "Ann, Ann"})
    void eachPartOfATypedKeyIsSpeltByItsOwnRules(String typed, String spelt) {
        assertThat(key("user", "param:name").normalize(typed)).isEqualTo(spelt);
    }

    @ParameterizedTest
    @CsvSource({"::ffff:192.0.2.1, true", "2001:db8::1%eth0, true", "2001:db9::c000:201, false"})
    void anAddressIsInARangeWhateverItsForm(String address, boolean contained) {
        assertThat(Addresses.of(List.of("192.0.2.0/24", "2001:db8::/32")).contains(Addresses.parse(address)))
                .isEqualTo(contained);
    }
}
