package dev.ratelimit.spring.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.ratelimit.spring.engine.Addresses;
import java.util.AbstractList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ClientAddressesTest {

    private static final String PROXY = "10.0.0.1";

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            203.0.113.7:5001          | 203.0.113.7
            ::ffff:203.0.113.7        | 203.0.113.7
            ::FFFF:cb00:7107          | 203.0.113.7
            [::ffff:203.0.113.7]:5001 | 203.0.113.7
            2001:DB8:0:0:1:2:3:4      | 2001:db8::/64
            [2001:db8::ffff]:443      | 2001:db8::/64
            2001:db8:0:1::1           | 2001:db8:0:1::/64
            ::fffb:1.2.3.4            | ::/64
            fe80::1%eth0              | fe80::/64
            203.0.113.7, ::ffff:10.0.0.2 | 203.0.113.7
            """)
    void anAddressHasOneSpelling(String header, String key) {
        assertThat(keyOf("X-Forwarded-For", header)).isEqualTo(key);
    }

    /** A look-up would turn {@code localhost} into an address. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                " ",
                "unknown",
                "localhost",
                "_hidden",
                "1",
                "1.2.3",
                "0x7f.0.0.1",
                "256.0.0.1",
                "1.2.3.4/8",
                "1.2.3.*",
                "1.2.3.4-5",
                "[",
                "[]",
                ":",
                "4)+k&C#VzJ4br>0wv%Yp",
                "20010db8000000000000000000000001",
                "0b00000001.2.3.4",
                "١.٢.٣.٤"
            })
    void anEntryThatIsNoAddressIsChargedToTheProxyThatPassedItOn(String entry) {
        assertThat(keyOf("X-Forwarded-For", "198.51.100.1," + entry)).isEqualTo(PROXY);
        assertThat(keyOf("X-Forwarded-For", "198.51.100.1," + entry + ",10.0.0.2"))
                .isEqualTo("10.0.0.2");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            proto=https; For=203.0.113.7 ;by=10.0.0.1           | 203.0.113.7
            for="[2001:db8::1]:_port"                           | 2001:db8::/64
            for=203.0.113.7;host="a, for=198.51.100.1"          | 203.0.113.7
            for=203.0.113.7;host="a\\";for=198.51.100.1;b=\\""  | 203.0.113.7
            for="198.51.100.1, for=203.0.113.7                  | 203.0.113.7
            for=203.0.113.7;host=a;for=198.51.100.1             | 10.0.0.1
            for=198.51.100.1, proto=https                       | 10.0.0.1
            for=198.51.100.1, for=_hidden                       | 10.0.0.1
            """)
    void forwardedIsReadByItsOwnGrammar(String header, String key) {
        assertThat(keyOf("Forwarded", header)).isEqualTo(key);
    }

    @ParameterizedTest
    @CsvSource({"48, 2001:db8:1::/48", "128, 2001:db8:1:2::3"})
    void thePrefixChoosesTheNetwork(int prefix, String key) {
        var addresses = new ClientAddresses(address -> false, "X-Forwarded-For", prefix);

        assertThat(addresses.of(new Hop("2001:db8:1:2:0:0:0:3", List.of())).key())
                .isEqualTo(key);
    }

    @ParameterizedTest
    @CsvSource({
        "10.1.2.3/8, 10.9.9.9, 11.0.0.0",
        "::ffff:10.0.0.0/104, 10.9.9.9, 11.0.0.0",
        "10.0.0.0/255.0.0.0, 10.9.9.9, 11.0.0.0",
        "10.0.0.0, 10.0.0.0, 10.0.0.1",
        "2001:db8::/32, 2001:db8:f::1, 2001:db9::1"
    })
    void aRangeHoldsItsAddressesAndNoOthers(String range, String inside, String outside) {
        Addresses addresses = Addresses.of(List.of(range));

        assertThat(addresses.contains(Addresses.parse(inside))).isTrue();
        assertThat(addresses.contains(Addresses.parse(outside))).isFalse();
    }

    @ParameterizedTest
    @ValueSource(strings = {"localhost", "10.0.0.0/33", "10.*", "10.0.0", "10.0.0.1 10.0.0.2", "10.0.0.1:80"})
    void whatIsNoRangeIsRefusedByName(String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Addresses.of(List.of(text)))
                .withMessageContaining(text);
    }

    @Test
    void anyTextGivesAKeyAndNoneOnTheLeftChangesIt() {
        String[] pieces = {
            "for=",
            "\"",
            "\\",
            ",",
            ";",
            " ",
            "\n",
            "[",
            "]",
            ":",
            "::",
            ".",
            "%",
            "/",
            "0",
            "1",
            "ffff",
            "10.0.0.2",
            "1.2.3.4",
            "é",
            "\0",
            "*",
            "-"
        };
        Random random = new Random(33);
        for (int i = 0; i < 3000; i++) {
            ForwardingFuzzer.check(random.ints(random.nextInt(10), 0, pieces.length)
                    .mapToObj(index -> pieces[index])
                    .collect(Collectors.joining()));
        }
    }

    @Test
    void onlyTheLastFewOfEndlessProxiesAreRead() {
        AtomicInteger read = new AtomicInteger();
        List<String> lines = new AbstractList<>() {
            @Override
            public String get(int index) {
                read.incrementAndGet();
                return "10.0.0.2";
            }

            @Override
            public int size() {
                return Integer.MAX_VALUE;
            }
        };

        assertThat(reader("X-Forwarded-For").of(new Hop(PROXY, lines)).key()).isEqualTo("10.0.0.2");
        assertThat(read).hasValueLessThan(100);
    }

    /** Each header has an address on its left, which reading all of it would find. */
    @Test
    void readingStopsShortOfTheEndOfAHugeHeader() {
        assertThat(keyOf("X-Forwarded-For", "203.0.113.7" + ",10.0.0.2".repeat(100_000)))
                .isEqualTo("10.0.0.2");
        assertThat(keyOf("X-Forwarded-For", "203.0.113.7" + " ".repeat(1_000_000)))
                .isEqualTo(PROXY);
        assertThat(keyOf("Forwarded", "for=203.0.113.7" + ";a=\"b\"".repeat(100_000)))
                .isEqualTo(PROXY);
    }

    private static String keyOf(String header, String value) {
        return reader(header).of(new Hop(PROXY, List.of(value))).key();
    }

    private static ClientAddresses reader(String header) {
        return new ClientAddresses(Addresses.of(List.of("10.0.0.0/8"))::contains, header, 64);
    }
}
