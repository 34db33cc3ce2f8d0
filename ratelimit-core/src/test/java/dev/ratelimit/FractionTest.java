package dev.ratelimit;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.Random;
import org.junit.jupiter.api.Test;

class FractionTest {

    @Test
    void roundsExactlyOnAndBesideWholeResults() {
        Random random = new Random(1);
        for (int i = 0; i < 5000; i++) {
            long denominator = 2 + random.nextLong(1L << random.nextInt(55));
            long numerator = random.nextLong(denominator);
            long whole = denominator * (1 + random.nextLong((1L << 62) / denominator));
            for (long value = whole - 1; value <= whole + 1; value++) {
                assertEquals(
                        exact(value, numerator, denominator, RoundingMode.CEILING),
                        new Fraction(numerator, denominator).ceilingOf(value));
                long small = numerator >> 15;
                assertEquals(
                        exact(value, small, denominator, RoundingMode.FLOOR),
                        Fraction.floorOf(value, small, denominator));
            }
        }
    }

    private static long exact(long a, long b, long divisor, RoundingMode rounding) {
        return BigDecimal.valueOf(a)
                .multiply(BigDecimal.valueOf(b))
                .divide(BigDecimal.valueOf(divisor), 0, rounding)
                .longValueExact();
    }
}
