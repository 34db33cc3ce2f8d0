package dev.ratelimit.spring.http;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.springframework.http.InvalidMediaTypeException;
import org.springframework.http.MediaType;
import org.springframework.util.InvalidMimeTypeException;

/** A refusal as a person reads it. Nothing in it comes from the request. */
public final class RefusalPage {

    public static final String CONTENT_TYPE = "text/html;charset=UTF-8";

    private static final long MINUTE = 60;
    private static final long HOUR = 60 * MINUTE;
    private static final long DAY = 24 * HOUR;

    private static final String HTML = """
            <!DOCTYPE html>
            <html lang="en">
            <head>
            <meta charset="utf-8">
            <meta name="viewport" content="width=device-width, initial-scale=1">
            <meta name="color-scheme" content="light dark">
            <title>%1$s</title>
            <style>body { font: 1.125rem/1.5 system-ui, sans-serif; max-width: 34rem; margin: 15vh auto; padding: 0 1.5rem }</style>
            </head>
            <body>
            <main>
            <h1>%1$s</h1>
            <p>%2$s</p>
            </main>
            </body>
            </html>
            """;

    private RefusalPage() {}

    /** Returns whether an {@code Accept} header names HTML, and ranks nothing above it and no JSON beside it. */
    public static boolean isPreferredBy(String accept) {
        if (!accept.toLowerCase(Locale.ROOT).contains(MediaType.TEXT_HTML_VALUE)) {
            return false;
        }
        List<MediaType> types;
        try {
            types = MediaType.parseMediaTypes(accept);
        } catch (InvalidMediaTypeException | InvalidMimeTypeException malformed) {
            return false;
        }
        double html = 0;
        double json = 0;
        double best = 0;
        for (MediaType type : types) {
            double quality = type.getQualityValue();
            best = Math.max(best, quality);
            if (type.equalsTypeAndSubtype(MediaType.TEXT_HTML)) {
                html = Math.max(html, quality);
            } else if (type.getSubtype().endsWith("json")) {
                json = Math.max(json, quality);
            }
        }
        return html >= best && html > json;
    }

    /** Returns a whole page, in ASCII. */
    public static String html(Refusal refusal) {
        return HTML.formatted(title(refusal), advice(refusal));
    }

    /** Returns what an application's own page is told of the wait, which is nothing if waiting would not help. */
    public static Map<String, Object> model(Refusal refusal) {
        Long seconds = refusal.retryAfterSeconds();
        return seconds == null ? Map.of() : Map.of("retryAfter", seconds, "retryIn", inWords(seconds));
    }

    /** Returns what happened and what to do, in two sentences. */
    public static String message(Refusal refusal) {
        return title(refusal) + ". " + advice(refusal);
    }

    private static String title(Refusal refusal) {
        return refusal.status().is5xxServerError() ? "The service is busy" : "Too many requests";
    }

    private static String advice(Refusal refusal) {
        Long seconds = refusal.retryAfterSeconds();
        return seconds == null
                ? "This request is not allowed, and waiting will not help."
                : "Please try again in " + inWords(seconds) + ".";
    }

    /** Returns a wait such as "15 minutes". It rounds up, so that whoever waits that long is not refused again. */
    static String inWords(long seconds) {
        if (seconds < 2 * MINUTE && seconds != MINUTE) {
            return count(seconds, 1, "second");
        }
        if (seconds < 2 * HOUR && seconds != HOUR) {
            return count(seconds, MINUTE, "minute");
        }
        return seconds < 2 * DAY ? count(seconds, HOUR, "hour") : count(seconds, DAY, "day");
    }

    private static String count(long seconds, long unit, String name) {
        long units = (seconds + unit - 1) / unit;
        return units + " " + name + (units == 1 ? "" : "s");
    }
}
