package dev.ratelimit.spring.store.serialized;

import dev.ratelimit.spring.store.shared.OverridesLife;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.support.PropertiesLoaderUtils;

/** The live changes as one record, in the form of a properties file. */
final class StoredOverrides {

    private StoredOverrides() {}

    /**
     * Returns a transaction that answers with the live changes.
     *
     * @param edit changes them, and says whether to write them, which also renews their life
     */
    static Transaction<Map<String, String>> transaction(String name, Predicate<Properties> edit) {
        return Transaction.on(name, (stored, now) -> {
            try {
                Properties values = read(stored.getOrDefault(name, new byte[0]));
                List<Transaction.Write> writes = new ArrayList<>();
                if (edit.test(values)) {
                    var out = new ByteArrayOutputStream();
                    values.store(out, null);
                    writes.add(new Transaction.Write(name, out.toByteArray(), OverridesLife.LENGTH.toNanos()));
                }
                return new Transaction.Outcome<>(
                        writes,
                        values.stringPropertyNames().stream()
                                .collect(Collectors.toMap(each -> each, values::getProperty)));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }

    /** A record that is no properties file has no changes, and the next one replaces it. */
    private static Properties read(byte[] bytes) throws IOException {
        try {
            return PropertiesLoaderUtils.loadProperties(new ByteArrayResource(bytes));
        } catch (IllegalArgumentException e) {
            return new Properties();
        }
    }
}
