package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CalendarTest {

    private static long nanos(String time) {
        return OffsetDateTime.parse(time).toEpochSecond() * 1_000_000_000;
    }

    @Test
    void aMonthStartsAnewAtLocalMidnightOnTheFirst() {
        ManualTimeSource time = new ManualTimeSource(Instant.parse("2026-03-31T21:00:00Z"));
        RateLimiter limiter = RateLimiter.of(time, Limit.parse("2/month").withZone(ZoneId.of("Europe/Berlin")));
        assertThat(limiter.tryAcquire(2)).isTrue();
        assertThat(limiter.decide(1).retryAfter()).hasHours(1);

        time.advance(Duration.ofHours(1).minusNanos(1));
        assertThat(limiter.tryAcquire()).isFalse();
        time.advance(Duration.ofNanos(1));
        assertThat(limiter.tryAcquire(2)).isTrue();
        assertThat(limiter.decide(1).retryAfter()).hasDays(30);
    }

    @ParameterizedTest
    @CsvSource({
        "day, Europe/Berlin, 2026-03-29T00:00+01:00, 2026-03-30T00:00+02:00",
        "day, Europe/Berlin, 2026-10-25T00:00+02:00, 2026-10-26T00:00+01:00",
        "day, America/Sao_Paulo, 2018-11-04T01:00-02:00, 2018-11-05T00:00-02:00",
        "day, Pacific/Apia, 2011-12-29T00:00-10:00, 2011-12-31T00:00+14:00",
        "24h, Asia/Kolkata, 2026-05-05T00:00+05:30, 2026-05-06T00:00+05:30",
        "hour, Asia/Kolkata, 2026-05-05T07:00Z, 2026-05-05T08:00Z",
        "week, UTC, 2026-01-05T00:00Z, 2026-01-12T00:00Z",
        "month, UTC, 2028-02-01T00:00Z, 2028-03-01T00:00Z",
        "3 months, UTC, 2026-04-01T00:00Z, 2026-07-01T00:00Z",
        "year, Asia/Tokyo, 2028-01-01T00:00+09:00, 2029-01-01T00:00+09:00"
    })
    void aFixedWindowFollowsTheCalendar(String period, ZoneId zone, String from, String to) {
        Limit limit = Limit.parse("1/" + period + " fixed-window").withZone(zone);
        long start = nanos(from);
        long end = nanos(to);

        for (int round = 0; round < 2; round++) {
            assertThat(limit.windowStart(end - 1)).isEqualTo(start);
            assertThat(limit.windowStart(end)).isEqualTo(end);
            assertThat(limit.windowEnd(start)).isEqualTo(end);
            assertThat(limit.windowEnd(start - 1)).isEqualTo(start);
        }
    }

    @Test
    void aDateThatReturnsWhenClocksGoBackDoesNotReopenItsWindow() {
        Limit limit = Limit.parse("1/day fixed-window").withZone(ZoneId.of("America/St_Johns"));

        assertThat(limit.windowStart(nanos("2010-11-06T23:30-03:30"))).isEqualTo(nanos("2010-11-07T00:00-02:30"));
    }
}
