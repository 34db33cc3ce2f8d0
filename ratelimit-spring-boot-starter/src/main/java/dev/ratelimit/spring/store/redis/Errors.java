package dev.ratelimit.spring.store.redis;

import dev.ratelimit.spring.store.shared.NotRunException;
import dev.ratelimit.spring.support.Causes;
import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisConnectionException;
import java.util.regex.Pattern;
import org.springframework.core.NestedExceptionUtils;

/** What the errors of Redis and Lettuce mean for the store. Most have no type of their own, so their text tells. */
final class Errors {

    private static final Pattern DENIED = Pattern.compile(
            "\\b(WRONGPASS|NOAUTH|NOPERM)\\b|ACL failure in script|The user executing the script can't|not allowed from script");
    private static final Pattern SHARDED = Pattern.compile("\\b(CROSSSLOT|MOVED)\\b");

    private static final Pattern OF_ONE_KEY = Pattern.compile("^(WRONGTYPE|(ERR )?user_script:\\d)");

    private Errors() {}

    static String messageOf(Throwable error) {
        return String.valueOf(NestedExceptionUtils.getMostSpecificCause(error).getMessage());
    }

    /** Returns whether the connection had closed before the command was to be sent. */
    static boolean isDisconnected(Throwable error) {
        return messageOf(error).contains("Currently not connected");
    }

    /** Returns whether the user, the password or a permission is wrong, or the service forbids a command. */
    static boolean isDenied(Throwable error) {
        return DENIED.matcher(messageOf(error)).find();
    }

    /** Returns whether Redis keeps the keys of a command in different shards, or on another node. */
    static boolean isSharded(Throwable error) {
        return SHARDED.matcher(messageOf(error)).find();
    }

    /**
     * Marks an error after which nothing has run. That goes for any that Redis itself sent: our scripts write last, and
     * a server that is full or read-only turns away the first write.
     */
    static Throwable classify(Throwable error) {
        Throwable certain = Causes.first(
                error,
                cause -> cause instanceof RedisCommandExecutionException || cause instanceof RedisConnectionException);
        if (certain == null && !isDisconnected(error)) {
            return error;
        }
        return OF_ONE_KEY.matcher(messageOf(error)).find()
                ? NotRunException.ofOneKey(error)
                : NotRunException.outage(error);
    }
}
