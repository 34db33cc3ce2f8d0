package dev.ratelimit.spring.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.engine.Addresses;
import inet.ipaddr.IPAddress;
import inet.ipaddr.ipv6.IPv6Address;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class HexGroupsTest {

    private static final String[] PARTS = {
        "0", "0", "0", "0", "0", "0000", "1", "1", "0a", "fff", "FFFF", "ffff", "8000", "2001", "db8", "aB", "", ""
    };
    private static final String[] ODD_PARTS = {"12345", "g", " 1", "1.2.3.4", "1%eth0", "١", "-1"};

    private final Random random = new Random(1);

    @Test
    void anAddressAndItsNetworkAreThoseOfTheFullParser() {
        int read = 0;
        for (int i = 0; i < 30_000; i++) {
            String text =
                    Stream.generate(this::part).limit(3 + random.nextInt(7)).collect(Collectors.joining(":"));
            IPv6Address address = HexGroups.read(text);
            if (address != null) {
                IPAddress parsed = Addresses.parse(text);
                assertThat((Object) address).as(text).isEqualTo(parsed);
                int length = random.nextBoolean() ? 64 : 1 + random.nextInt(128);
                assertThat(HexGroups.network(address, length))
                        .isEqualTo((length == 128 ? parsed : parsed.toPrefixBlock(length)).toCanonicalString());
                read++;
            }
        }
        assertThat(read).isGreaterThan(3000);
    }

    private String part() {
        return random.nextInt(40) == 0
                ? ODD_PARTS[random.nextInt(ODD_PARTS.length)]
                : PARTS[random.nextInt(PARTS.length)];
    }
}
