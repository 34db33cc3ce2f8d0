package dev.ratelimit.spring.autoconfigure;

import dev.ratelimit.spring.LimitResolver;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.util.function.SingletonSupplier;

/** The application's {@link LimitResolver}, fetched late because it may itself need limiters. Two of them stop startup. */
final class LazyLimitResolver implements SmartInitializingSingleton {
    private final SingletonSupplier<LimitResolver> resolver;

    LazyLimitResolver(ObjectProvider<LimitResolver> beans) {
        resolver = SingletonSupplier.of(() -> beans.getIfAvailable(() -> (policy, key) -> null));
    }

    @Override
    public void afterSingletonsInstantiated() {
        resolver.obtain();
    }

    @Nullable
    String resolve(String policy, String key) {
        return resolver.obtain().resolve(policy, key);
    }
}
