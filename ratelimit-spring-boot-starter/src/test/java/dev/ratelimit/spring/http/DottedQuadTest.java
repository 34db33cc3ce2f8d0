package dev.ratelimit.spring.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.engine.Addresses;
import inet.ipaddr.IPAddress;
import java.util.Random;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class DottedQuadTest {

    private static final String[] ODD_PARTS = {
        "", "0", "00", "01", "255", "256", "1000", "+1", " 1", "1 ", "١", "1:", "a"
    };

    @Test
    void itReadsJustTheTextsThatTheFullParserSpellsTheSame() {
        Random random = new Random(1);
        int read = 0;
        for (int i = 0; i < 20_000; i++) {
            String text = random.ints(3 + random.nextInt(3), 0, 300)
                    .mapToObj(n -> n < 256 ? Integer.toString(n) : ODD_PARTS[n % ODD_PARTS.length])
                    .collect(Collectors.joining("."));
            IPAddress parsed = Addresses.parse(text);
            boolean same = parsed != null && parsed.toCanonicalString().equals(text);
            assertThat((Object) DottedQuad.read(text)).as(text).isEqualTo(same ? parsed : null);
            read += same ? 1 : 0;
        }
        assertThat(read).isBetween(2000, 6000);
    }
}
