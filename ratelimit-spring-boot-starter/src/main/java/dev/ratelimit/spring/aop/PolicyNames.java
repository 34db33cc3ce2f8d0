package dev.ratelimit.spring.aop;

import dev.ratelimit.spring.aop.Annotations.Use;
import dev.ratelimit.spring.policy.Policies;
import dev.ratelimit.spring.policy.Syntax;
import dev.ratelimit.spring.store.Fingerprint;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.util.ClassUtils;

/** Names the policies of annotations that name none, the same on every start and every instance. */
final class PolicyNames {

    private static final int SUFFIX_LENGTH = 6;

    private final Map<String, Integer> wanted = new HashMap<>();
    private final Policies policies;

    PolicyNames(Policies policies) {
        this.policies = policies;
    }

    /** Learns of annotations before any is named, so that all of those that collide get a suffix, in any order. */
    void expect(List<Use> uses) {
        for (Use use : uses) {
            if (use.annotation().policy().isBlank()) {
                String own = use.annotation().name();
                wanted.merge(Syntax.canonical(own.isBlank() ? plain(use) : own), 1, Integer::sum);
            }
        }
    }

    String of(Use use) {
        String plain = plain(use);
        if (wanted.getOrDefault(Syntax.canonical(plain), 0) <= 1 && policies.find(plain) == null) {
            return plain;
        }
        String digest = Fingerprint.of(signature(use) + "#" + use.index());
        return plain + "-" + digest.substring(digest.length() - SUFFIX_LENGTH);
    }

    private static String plain(Use use) {
        String type = ClassUtils.getShortName(declared(use.type()));
        String name = type.substring(type.lastIndexOf('.') + 1)
                + (use.element() instanceof Method method ? "." + method.getName() : "");
        return name.replaceAll("[^A-Za-z0-9._]", "_");
    }

    private static String signature(Use use) {
        return declared(use.type()).getName()
                + (use.element() instanceof Method method
                        ? "." + method.getName() + Arrays.toString(method.getParameterTypes())
                        : "");
    }

    /** A generated class is numbered anew on each start, so its interface stands for it. */
    private static Class<?> declared(Class<?> type) {
        return Proxy.isProxyClass(type) || ClassUtils.isLambdaClass(type) ? type.getInterfaces()[0] : type;
    }
}
