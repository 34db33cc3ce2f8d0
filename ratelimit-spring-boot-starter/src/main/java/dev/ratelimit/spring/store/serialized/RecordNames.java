package dev.ratelimit.spring.store.serialized;

import dev.ratelimit.spring.store.Fingerprint;
import dev.ratelimit.spring.store.shared.StoredNames;
import java.util.regex.Pattern;

/** The names of one application's records. Each is at most 250 characters of ASCII, without spaces. */
public final class RecordNames extends StoredNames {

    private static final Pattern PLAIN = Pattern.compile("[\\w.:/-]{1,200}");

    RecordNames(String prefix) {
        super(prefix + ":v" + StateBytes.FORMAT, text -> PLAIN.matcher(text).matches() ? text : Fingerprint.of(text));
    }

    /** Returns a name for a {@link Transaction#probe}. */
    public String probe() {
        return besidePolicies("check");
    }
}
