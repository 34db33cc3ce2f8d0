package dev.ratelimit.spring.autoconfigure;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertySource;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.context.properties.source.ConfigurationPropertyState;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.SystemEnvironmentPropertySource;

/**
 * Lets a policy's environment variable spell any dash as an underscore. Boot reads only those that do so for every dash
 * or for none, so the others are given to it again under their proper names.
 */
final class PolicyVariables {

    private final ConfigurableEnvironment environment;
    private final Map<String, Map<String, Object>> renamedBySource = new HashMap<>();

    PolicyVariables(ConfigurableEnvironment environment) {
        this.environment = environment;
    }

    /** Only a name that a file defines may be split, or a slip such as API_MAX_LIMIT would make a new policy. */
    boolean isDefinedElsewhere(List<String> path) {
        ConfigurationPropertyName name = ConfigurationPropertyName.adapt(String.join(".", path), '.');
        for (ConfigurationPropertySource source : ConfigurationPropertySources.get(environment)) {
            if (!(source.getUnderlyingSource() instanceof SystemEnvironmentPropertySource)
                    && source.containsDescendantOf(name) == ConfigurationPropertyState.PRESENT) {
                return true;
            }
        }
        return false;
    }

    void rename(SystemEnvironmentPropertySource source, List<String> path, Object value) {
        renamedBySource
                .computeIfAbsent(source.getName(), name -> new HashMap<>())
                .put(String.join(".", path), value);
    }

    /** Adds the renamed variables, with the precedence that they had. */
    void publish() {
        renamedBySource.forEach((source, values) -> environment
                .getPropertySources()
                .addBefore(source, new MapPropertySource("ratelimit names for " + source, values)));
    }
}
