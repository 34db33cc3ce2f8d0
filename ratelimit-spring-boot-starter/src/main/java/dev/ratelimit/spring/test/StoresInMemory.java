package dev.ratelimit.spring.test;

import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationPropertiesBindHandlerAdvisor;
import org.springframework.boot.context.properties.bind.AbstractBindHandler;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;

/**
 * Leaves every {@code store} property unbound, so that it has its default. A slice has no Redis, a test's clock cannot
 * move Redis's, and a reset would wipe the budgets of whoever else uses that server.
 */
final class StoresInMemory implements ConfigurationPropertiesBindHandlerAdvisor {

    @Override
    public BindHandler apply(BindHandler parent) {
        return new AbstractBindHandler(parent) {
            @Override
            public <T> @Nullable Bindable<T> onStart(
                    ConfigurationPropertyName name, Bindable<T> target, BindContext context) {
                boolean choosesStore = name.toString().matches("ratelimit(\\.policies.+)?\\.store")
                        && target.getType().toClass().isEnum();
                return choosesStore ? null : super.onStart(name, target, context);
            }
        };
    }
}
