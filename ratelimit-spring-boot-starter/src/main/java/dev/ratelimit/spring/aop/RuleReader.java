package dev.ratelimit.spring.aop;

import static dev.ratelimit.spring.support.InvalidSettingException.reading;

import dev.ratelimit.Algorithm;
import dev.ratelimit.Limits;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.aop.Annotations.Use;
import dev.ratelimit.spring.engine.Key;
import dev.ratelimit.spring.engine.KeyPart;
import dev.ratelimit.spring.engine.KeyPart.Kind;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.Policy;
import dev.ratelimit.spring.engine.PolicySpec.Defaults;
import dev.ratelimit.spring.support.InvalidSettingException;
import dev.ratelimit.spring.support.Syntax;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/** Turns an annotation into a {@link Rule}, or says what is wrong with it. */
final class RuleReader {

    private static final Pattern EXPRESSION = Pattern.compile("^['@]|[#(]");

    private final Policies policies;
    private final Defaults defaults;
    private final AnnotationSettings settings;
    private final ConfigurableListableBeanFactory beans;
    private final PolicyNames names;

    /** So that the methods under one class's annotation share its policy, as do all that inherit a named one. */
    private final Map<Object, Policy> ownPolicies = new HashMap<>();

    RuleReader(
            Policies policies, Defaults defaults, AnnotationSettings settings, ConfigurableListableBeanFactory beans) {
        this.policies = policies;
        this.defaults = defaults;
        this.settings = settings;
        this.beans = beans;
        this.names = new PolicyNames(policies);
    }

    void expect(Class<?> type, Method method) {
        Annotations.of(type, method).forEach(use -> names.expect(use, method));
    }

    Rule read(Use use, Method method) {
        RateLimited annotation = use.annotation();
        String where = PolicyNames.where(use.type(), method);
        Method written = use.asWritten(method);
        Key ownKey = attribute(where, "key", String.join(",", annotation.key()), this::key);
        Policy policy = annotation.policy().isBlank() ? ownPolicy(use, where, ownKey) : namedPolicy(annotation, where);
        Key key = ownKey != null ? ownKey : policy.spec().key();
        Map<String, MethodExpression> expressions =
                reading(where + ", key", key, () -> check(key, policy, use, method));
        Rule rule = new Rule(
                policy,
                key,
                expressions,
                names.route(use.type(), method),
                attribute(where, "cost", annotation.cost(), text -> cost(text, policy, written)),
                attribute(where, "actualCost", annotation.actualCost(), text -> actualCost(text, written)),
                attribute(where, "maxWait", annotation.maxWait(), Syntax::nanos),
                attribute(where, "fallback", annotation.fallback(), name -> Fallback.find(use.type(), method, name)));
        settings.note(where, annotation, rule);
        return rule;
    }

    /** Reads an attribute with its placeholders resolved. Returns null if it is not set. */
    private <T> @Nullable T attribute(String where, String name, String text, Function<String, T> parser) {
        if (text.isBlank()) {
            return null;
        }
        return reading(where + ", " + name, text, () -> parser.apply(resolve(text)));
    }

    private String resolve(String text) {
        String resolved = settings.resolve(text);
        if (resolved.contains("${")) {
            throw new IllegalArgumentException("The placeholder has no value. Set that property, or give a default.");
        }
        return resolved;
    }

    private Policy namedPolicy(RateLimited annotation, String where) {
        return reading(where + ", policy", annotation.policy(), () -> {
            if (annotation.value().length > 0
                    || !annotation.name().isBlank()
                    || annotation.algorithm() != Algorithm.TOKEN_BUCKET) {
                throw new IllegalArgumentException(
                        "A named policy has its own limits, name and algorithm. Remove those, or remove policy.");
            }
            String name = resolve(annotation.policy());
            Policy policy = policies.get(name);
            if (ownPolicies.containsValue(policy)) {
                throw new IllegalArgumentException(
                        "That policy belongs to another annotation. Define it under ratelimit.policies to share it.");
            }
            return policy;
        });
    }

    private Policy ownPolicy(Use use, String where, @Nullable Key ownKey) {
        Object owner = use.annotation().name().isBlank() ? use : List.of(use.source(), use.index());
        return ownPolicies.computeIfAbsent(owner, unused -> {
            Algorithm algorithm = use.annotation().algorithm();
            String text = String.join(",", use.annotation().value());
            Limits limits = attribute(where, "value", text, value -> Limits.parse(value, algorithm, defaults.zone()));
            if (limits == null) {
                throw new InvalidSettingException(
                        where, null, "Give it limits, such as @RateLimited(\"10/s\"), or name a policy.");
            }
            String ownName = attribute(where, "name", use.annotation().name(), Syntax::name);
            String name = ownName != null ? ownName : names.of(use);
            Key key = ownKey != null ? ownKey : EntryPoint.facesClients(use.type()) ? Key.USER : Key.GLOBAL;
            return reading(where + ", name", name, () -> policies.add(defaults.plain(name, limits, algorithm, key)));
        });
    }

    private Key key(String text) {
        List<KeyPart> parts = Syntax.items(List.of(text)).stream()
                .map(item -> EXPRESSION.matcher(item).find()
                        ? new KeyPart(Kind.EXPRESSION, item)
                        : KeyPart.parse(item, defaults.keyResolvers()))
                .toList();
        if (parts.isEmpty()) {
            throw new IllegalArgumentException("The key is empty. Name a key part, or remove the attribute.");
        }
        return new Key(parts);
    }

    /** Checks a key against the method that it is read from, and returns its expressions by their text. */
    private Map<String, MethodExpression> check(Key key, Policy policy, Use use, Method method) {
        if (!policy.spec().options().bans().isEmpty()) {
            key.requirePerClient();
        }
        List<EntryPoint> entries = EntryPoint.of(use.type(), method);
        if (entries.isEmpty()) {
            key.requireVariablesIn("");
        }
        for (EntryPoint entry : entries) {
            entry.requireReadable(key);
            if (entry.isRequest()) {
                entry.paths(use.type(), method).forEach(path -> key.requireVariablesIn(resolve(path)));
            }
        }
        return key.parts().stream()
                .filter(part -> part.kind() == Kind.EXPRESSION)
                .collect(Collectors.toMap(
                        KeyPart::name,
                        part -> new MethodExpression(part.name(), use.asWritten(method), null, beans).checkedAsKey()));
    }

    private Rule.Cost cost(String text, Policy policy, Method method) {
        if (!text.matches("[-+]?[\\d_.,]*")) {
            MethodExpression expression = new MethodExpression(text, method, null, beans);
            return arguments -> expression.asCost(arguments, policy.spec().cost());
        }
        long cost = Syntax.count(text);
        policy.spec().tiers().forEach(tier -> tier.requireFit(cost, tier.configured()));
        return new Rule.FixedCost(cost);
    }

    private MethodExpression actualCost(String text, Method method) {
        Class<?> value = Completion.valueTypeOf(method);
        if (value == null) {
            throw new IllegalArgumentException(
                    "The method returns before its work is done, and has no single result to wait for. "
                            + "Return a CompletableFuture or a Mono, or settle a reservation from RateLimiters.");
        }
        return new MethodExpression(text, method, value, beans);
    }
}
