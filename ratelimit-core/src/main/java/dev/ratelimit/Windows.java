package dev.ratelimit;

import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.temporal.ChronoUnit;
import java.util.concurrent.TimeUnit;

/** Where fixed windows start and end. Times are epoch nanoseconds. */
sealed interface Windows {

    long start(long time);

    long end(long time);

    static Windows of(Duration period, int months, ZoneId zone) {
        long days = period.toDays();
        if (months > 0 || period.equals(Duration.ofDays(365))) {
            return new Calendar(ChronoUnit.MONTHS, months > 0 ? months : 12, zone);
        }
        return period.equals(Duration.ofDays(days))
                ? new Calendar(ChronoUnit.DAYS, days, zone)
                : new Even(period.toNanos());
    }

    /** Windows of one length, counted from the epoch. */
    record Even(long length) implements Windows {

        @Override
        public long start(long time) {
            return time - Math.floorMod(time, length);
        }

        @Override
        public long end(long time) {
            return start(time) + length;
        }
    }

    /** Windows that start at local midnight: weeks on a Monday, quarters and years in January. */
    final class Calendar implements Windows {

        private static final LocalDate A_MONDAY_AND_NEW_YEAR = LocalDate.of(1968, 1, 1);

        private final ChronoUnit unit;
        private final long count;
        private final ZoneId zone;

        // The last two windows asked for, as calendar arithmetic is slow. They are immutable, so races do no harm.
        private Window recent = new Window(0, 0);
        private Window older = recent;

        private Calendar(ChronoUnit unit, long count, ZoneId zone) {
            this.unit = unit;
            this.count = count;
            this.zone = zone;
        }

        @Override
        public long start(long time) {
            return around(time).start;
        }

        @Override
        public long end(long time) {
            return around(time).end;
        }

        private Window around(long time) {
            Window first = recent;
            if (first.holds(time)) {
                return first;
            }
            Window second = older;
            if (second.holds(time)) {
                return second;
            }
            LocalDate day = LocalDate.ofInstant(Instant.ofEpochSecond(0, time), zone);
            long index = unit.between(A_MONDAY_AND_NEW_YEAR, day) / count;
            // Where clocks go back across midnight, the old date returns after the new window has begun.
            index += time >= startOf(index + 1) ? 1 : 0;
            Window window = new Window(startOf(index), startOf(index + 1));
            older = first;
            recent = window;
            return window;
        }

        private long startOf(long index) {
            return TimeUnit.SECONDS.toNanos(A_MONDAY_AND_NEW_YEAR
                    .plus(index * count, unit)
                    .atStartOfDay(zone)
                    .toEpochSecond());
        }

        private record Window(long start, long end) {
            boolean holds(long time) {
                return start <= time && time < end;
            }
        }
    }
}
