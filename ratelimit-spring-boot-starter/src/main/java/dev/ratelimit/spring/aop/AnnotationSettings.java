package dev.ratelimit.spring.aop;

import static dev.ratelimit.spring.support.InvalidSettingException.reading;

import dev.ratelimit.Limits;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.Tier;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.core.annotation.AnnotationUtils;

/** What a refresh has to know of annotations: the placeholders in them, and the costs that a limit has to fit. */
public final class AnnotationSettings {

    private final ConfigurableBeanFactory beans;
    private final Map<Policy, Attribute> limits = new ConcurrentHashMap<>();
    private final Map<Policy, Long> highestCosts = new ConcurrentHashMap<>();

    /** Each other attribute that has a placeholder, with the value that it started with. */
    private final Map<Attribute, String> others = new ConcurrentHashMap<>();

    private record Attribute(String where, String text) {}

    public AnnotationSettings(ConfigurableBeanFactory beans) {
        this.beans = beans;
    }

    void note(String where, RateLimited annotation, Rule rule) {
        if (rule.cost() instanceof Rule.FixedCost cost) {
            highestCosts.merge(rule.policy(), cost.permits(), Math::max);
        }
        AnnotationUtils.getAnnotationAttributes(annotation).forEach((name, value) -> {
            String text = value instanceof String[] items ? String.join(",", items) : value.toString();
            Attribute attribute = new Attribute(where + ", " + name, text);
            if (text.contains("${") && name.equals("value")) {
                limits.putIfAbsent(rule.policy(), attribute);
            } else if (text.contains("${")) {
                others.put(attribute, resolve(attribute.text));
            }
        });
    }

    /** Returns the annotations' own policies whose limits come from a placeholder. */
    public List<Policy> withPlaceholder() {
        return List.copyOf(limits.keySet());
    }

    /** Reads such a policy's limits again and applies them, or throws and leaves it as it is. */
    public void reread(Policy policy) {
        Attribute attribute = Objects.requireNonNull(limits.get(policy));
        reading(attribute.where, attribute.text, () -> {
            Tier tier = Tier.byDefault(Limits.parse(
                    resolve(attribute.text), policy.algorithm(), policy.spec().zone()));
            if (!tier.configured().equals(policy.spec().defaultTier().configured())) {
                requireFit(policy, List.of(tier));
                policy.configure(List.of(tier), policy.configuredMode(), policy.algorithm());
            }
            return tier;
        });
    }

    /** Throws {@link IllegalArgumentException} unless each annotation's fixed cost fits in these tiers of its policy. */
    public void requireFit(Policy policy, List<Tier> tiers) {
        tiers.forEach(tier -> tier.requireFit(highestCosts.getOrDefault(policy, 1L), tier.configured()));
    }

    /** Names the other attributes whose placeholders have changed. They are read only at startup. */
    public List<String> changedAttributes() {
        return others.keySet().stream()
                .filter(this::hasChanged)
                .map(attribute -> attribute.text + " in " + attribute.where)
                .sorted()
                .toList();
    }

    private boolean hasChanged(Attribute attribute) {
        try {
            return !resolve(attribute.text).equals(others.get(attribute));
        } catch (IllegalArgumentException hasNoValue) {
            return true;
        }
    }

    /** Returns a text with the values of its placeholders. */
    String resolve(String text) {
        return String.valueOf(beans.resolveEmbeddedValue(text)).strip();
    }
}
