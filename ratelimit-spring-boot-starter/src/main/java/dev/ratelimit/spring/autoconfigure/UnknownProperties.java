package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.policy.InvalidSettingException;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationProperty;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName.Form;
import org.springframework.boot.context.properties.source.ConfigurationPropertySource;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.context.properties.source.IterableConfigurationPropertySource;
import org.springframework.core.env.Environment;
import org.springframework.core.env.SystemEnvironmentPropertySource;

/**
 * Stops startup at a misspelt property. Boot's own check leaves out system properties and the environment, where a
 * typing error is easiest to make.
 */
final class UnknownProperties {

    private static final ConfigurationPropertyName ALL = ConfigurationPropertyName.of("ratelimit");

    /** Kubernetes sets RATELIMIT_PORT and the like for any service of that name, so only these variables are ours. */
    private static final ConfigurationPropertyName POLICIES = ALL.append("policies");

    private UnknownProperties() {}

    static void check(Environment environment) {
        for (ConfigurationPropertySource source : ConfigurationPropertySources.get(environment)) {
            if (source instanceof IterableConfigurationPropertySource names) {
                boolean variables = source.getUnderlyingSource() instanceof SystemEnvironmentPropertySource;
                names.stream()
                        .filter((variables ? POLICIES : ALL)::isAncestorOf)
                        .forEach(name -> {
                            List<String> path = IntStream.range(1, name.getNumberOfElements())
                                    .mapToObj(i ->
                                            name.getElement(i, Form.UNIFORM).toLowerCase(Locale.ROOT))
                                    .toList();
                            String where = variables
                                    ? name.toString().toUpperCase(Locale.ROOT).replace('.', '_')
                                    : name.toString();
                            ConfigurationProperty property = source.getConfigurationProperty(name);
                            boolean empty = property != null
                                    && property.getValue().toString().isBlank();
                            new Finding(where, variables, empty).check(RateLimitProperties.class, path);
                        });
            }
        }
    }

    /** One property. Its value is never shown, as a misspelt {@code keys} would hold secrets. */
    private record Finding(String where, boolean variable, boolean empty) {

        void check(Class<?> type, List<String> path) {
            for (RecordComponent component : type.getRecordComponents()) {
                // A variable may spell a dash as an underscore, which splits the name.
                for (int length = 1; length <= (variable ? path.size() : Math.min(1, path.size())); length++) {
                    if (component.getName().equalsIgnoreCase(String.join("", path.subList(0, length)))
                            && fits(component, path.subList(length, path.size()))) {
                        return;
                    }
                }
            }
            List<String> known = Arrays.stream(type.getRecordComponents())
                    .map(component -> DataObjectPropertyName.toDashedForm(component.getName()))
                    .toList();
            String hint = variable ? " In a variable, leave the dashes out of a policy's or tier's name." : "";
            throw new InvalidSettingException(
                    where, null, "There is no such property. At this level, use one of " + known + "." + hint);
        }

        private boolean fits(RecordComponent component, List<String> rest) {
            if (rest.isEmpty()) {
                return empty
                        || !(component.getType() == Map.class
                                || component.getType().isRecord());
            }
            if (component.getType() == Map.class) {
                Class<?> value =
                        (Class<?>) ((ParameterizedType) component.getGenericType()).getActualTypeArguments()[1];
                check(value, rest.subList(1, rest.size()));
                return true;
            }
            if (component.getType().isRecord()) {
                check(component.getType(), rest);
                return true;
            }
            return component.getType() == List.class
                    && rest.size() == 1
                    && rest.get(0).matches("\\d+");
        }
    }
}
