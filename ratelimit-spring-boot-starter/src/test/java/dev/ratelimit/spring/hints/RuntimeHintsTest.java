package dev.ratelimit.spring.hints;

import static org.assertj.core.api.Assertions.assertThat;
import static org.springframework.aot.hint.predicate.RuntimeHintsPredicates.reflection;
import static org.springframework.aot.hint.predicate.RuntimeHintsPredicates.resource;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.store.redis.RedisStoreConfiguration;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.List;
import java.util.ResourceBundle;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import org.junit.jupiter.api.Test;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.context.annotation.Bean;
import org.springframework.util.ClassUtils;

class RuntimeHintsTest {

    @Test
    void theHintsCoverAllThatARunReachesByName() throws Exception {
        Thread thread = Thread.currentThread();
        ClassLoader usual = thread.getContextClassLoader();
        ClassLoader watching = new WatchingLoader();
        thread.setContextClassLoader(watching);
        try {
            ((Runnable) watching.loadClass(Tour.class.getName())
                            .getConstructor()
                            .newInstance())
                    .run();
        } finally {
            thread.setContextClassLoader(usual);
        }
        RuntimeHints hints = Tour.hintsFor(Tour.Shop.class, RedisStoreConfiguration.class);

        assertThat(Lookups.found.toString())
                .as("what shows that the run was watched")
                .contains("cache.SSMW", "TokenBucket.fullAt", "StandardPipeline.first", "ServletApiRequest.getRequest")
                .contains("requiresAuthentication", "Shop.cached", "RateLimitProperties.policies");
        assertThat(Lookups.found.stream().filter(thing -> !hintFor(thing).test(hints)))
                .as("what has no hint")
                .isEmpty();
    }

    private static Predicate<RuntimeHints> hintFor(Object thing) {
        if (thing instanceof Field field) {
            return reflection().onFieldAccess(field);
        } else if (thing instanceof Method method) {
            return reflection().onMethodInvocation(method);
        } else if (thing instanceof Constructor<?> constructor) {
            return reflection().onConstructorInvocation(constructor);
        }
        return reflection().onType((Class<?>) thing);
    }

    /** A cache with other settings loads other classes, so a new one has to join the tour. */
    @Test
    void theRunHasEveryCache() {
        assertThat(new ClassFileImporter()
                        .withImportOption(new ImportOption.DoNotIncludeTests()).importPackages("dev.ratelimit").stream()
                                .flatMap(type -> type.getMethodCallsFromSelf().stream())
                                .filter(call -> call.getTargetOwner().isEquivalentTo(Caffeine.class)
                                        && call.getName().equals("newBuilder"))
                                .map(call -> call.getOriginOwner().getSimpleName()))
                .containsExactlyInAnyOrder("ClientAddresses", "ScriptCodec", "Segments");
    }

    @Test
    void theScriptsAndTheMessagesOfTheAddressParserAreIncluded() {
        String messages = "inet.ipaddr.IPAddressResources";

        assertThat(ResourceBundle.getBundle(messages).keySet()).isNotEmpty();
        assertThat(Tour.hintsFor(RedisStoreConfiguration.class))
                .matches(resource().forBundle(messages))
                .matches(resource().forResource("dev/ratelimit/spring/store/redis/key.lua"));
    }

    public record Order(List<Line> lines, Customer customer, String note) {}

    public record Line(int weight) {}

    public record Receipt(long tokens) {}

    public enum Region {
        NORTH
    }

    public static class Customer {
        public Region getRegion() {
            return Region.NORTH;
        }
    }

    public static class Prices {
        public long of(int weight) {
            return weight;
        }
    }

    static class Orders {
        @Bean
        static Prices prices() {
            return new Prices();
        }

        @RateLimited(
                value = "9/min",
                key = "#order.customer.region.name()",
                cost = "T(Math).abs(@prices.of(#order.lines[0].weight))",
                actualCost = "#result.tokens")
        public CompletableFuture<Receipt> place(Order order) {
            return new CompletableFuture<>();
        }
    }

    @Test
    void theHintsFollowAnExpressionThroughArgumentsResultsBeansAndTypes() {
        RuntimeHints hints = Tour.hintsFor(Orders.class);

        assertThat(List.of(
                        ClassUtils.getMethod(Order.class, "customer"),
                        ClassUtils.getMethod(Customer.class, "getRegion"),
                        ClassUtils.getMethod(Region.class, "name"),
                        ClassUtils.getMethod(Line.class, "weight"),
                        ClassUtils.getMethod(Prices.class, "of", int.class),
                        ClassUtils.getMethod(Math.class, "abs", long.class),
                        ClassUtils.getMethod(Receipt.class, "tokens")))
                .allMatch(method -> hintFor(method).test(hints));
        assertThat(hintFor(ClassUtils.getMethod(Order.class, "note"))).rejects(hints);
    }
}
