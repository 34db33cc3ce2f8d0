package dev.ratelimit.spring.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import dev.ratelimit.spring.store.Call;
import dev.ratelimit.spring.store.Keyspace;
import dev.ratelimit.spring.store.Result;
import dev.ratelimit.spring.store.Store;
import dev.ratelimit.spring.store.StoreOptions;
import dev.ratelimit.spring.store.jdbc.JdbcStoreConfiguration;
import dev.ratelimit.spring.store.memcached.MemcachedStoreConfiguration;
import dev.ratelimit.spring.store.memory.MemoryStore;
import dev.ratelimit.spring.store.redis.RedisStoreConfiguration;
import dev.ratelimit.spring.support.Contexts;
import dev.ratelimit.spring.support.Syntax;
import dev.ratelimit.spring.web.KeyResolver;
import dev.ratelimit.spring.web.TierResolver;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Keeps the manual true: its examples work, and its reference lists what there is. */
class ManualTest {

    private static final Path ROOT = Path.of("..");
    private static final Pattern BEAN = Pattern.compile("bean:(\\w+)");
    private static final Pattern PLACEHOLDER = Pattern.compile("\\$\\{([^:}]+)}");
    private static final Pattern ROW = Pattern.compile("(?m)^\\| `([^`]+)` \\| ([^|]*)\\|");

    static class InPlaceOfSharedStores {

        static ClassLoader withoutTheirLibraries() {
            return new FilteredClassLoader("io.lettuce", "org.springframework.jdbc", "com.spotify");
        }

        @Bean({RedisStoreConfiguration.STORE, JdbcStoreConfiguration.STORE, MemcachedStoreConfiguration.STORE})
        @Lazy
        Store store(MemoryStore memory) {
            return new Store() {
                @Override
                public String type() {
                    return "redis";
                }

                @Override
                public Keyspace open(StoreOptions options) {
                    return memory.open(options);
                }

                @Override
                public CompletableFuture<List<Result>> execute(Call call) {
                    return memory.execute(call);
                }
            };
        }
    }

    private record Example(String place, String text) {}

    @TestFactory
    Stream<DynamicTest> everyYamlExamplePassesTheStartupChecks() throws IOException {
        return examples("yaml").stream()
                .filter(example -> example.text().contains("ratelimit:"))
                .map(example -> dynamicTest(example.place(), () -> start(example)));
    }

    private static void start(Example example) {
        WebApplicationContextRunner runner = Contexts.web()
                .withInitializer(Contexts.yaml(example.text()))
                .withClassLoader(InPlaceOfSharedStores.withoutTheirLibraries())
                .withUserConfiguration(InPlaceOfSharedStores.class)
                .withBean(TierResolver.class, () -> (request, policy) -> null);
        for (String bean : captures(BEAN, example.text())) {
            runner = runner.withBean(bean, KeyResolver.class, () -> request -> null);
        }
        for (String placeholder : captures(PLACEHOLDER, example.text())) {
            runner = runner.withPropertyValues(placeholder + "=supplied");
        }
        runner.run(context -> {
            assertThat(context).as(example.place()).hasNotFailed();
            context.getBeanProvider(RateLimitProperties.class)
                    .ifAvailable(properties -> assertThat(
                                    Syntax.nanos(properties.redis().timeout()))
                            .isPositive());
        });
    }

    @TestFactory
    Stream<DynamicTest> everyJavaExampleStandsInACompiledFile() throws IOException {
        List<List<String>> sources = new ArrayList<>();
        for (String module : List.of("core", "spring-boot-starter", "sample-app")) {
            for (Path file : files(ROOT.resolve("ratelimit-" + module), ".java")) {
                sources.add(code(Files.readString(file)));
            }
        }
        return examples("java").stream()
                .map(example -> dynamicTest(example.place(), () -> {
                    List<String> lines = code(example.text());
                    int longest = sources.stream()
                            .mapToInt(source -> linesFound(lines, source))
                            .max()
                            .orElseThrow();
                    assertThat(lines.subList(longest, lines.size()))
                            .as("lines of %s that no source file has in this order", example.place())
                            .isEmpty();
                }));
    }

    private static List<String> code(String text) {
        return text.lines()
                .map(String::strip)
                .filter(line -> !line.isEmpty() && !line.startsWith("// ..."))
                .toList();
    }

    private static int linesFound(List<String> lines, List<String> source) {
        int found = 0;
        for (String line : source) {
            found += found < lines.size() && line.equals(lines.get(found)) ? 1 : 0;
        }
        return found;
    }

    @Test
    void theReferenceListsTheIdeMetadataWithItsDefaults() throws IOException {
        Map<String, String> documented = table("Application properties");
        List<String> names = new ArrayList<>();
        String metadata = Files.readString(Path.of("target/classes/META-INF/spring-configuration-metadata.json"));
        for (JsonNode property : JsonMapper.shared().readTree(metadata).get("properties")) {
            String name = property.get("name").asString();
            if (name.startsWith("ratelimit.")) {
                names.add(name);
                assertThat(property.path("description").asString("")).as(name).isNotBlank();
                if (property.has("defaultValue")) {
                    assertThat(documented.get(name))
                            .as(name)
                            .contains("`" + property.get("defaultValue").asString() + "`");
                }
            }
        }
        assertThat(documented.keySet()).containsExactlyInAnyOrderElementsOf(names);
    }

    @Test
    void theReferenceListsEveryPropertyOfAPolicyAndATier() throws IOException {
        assertThat(table("Policy properties").keySet())
                .containsExactlyInAnyOrderElementsOf(properties(RateLimitProperties.Policy.class));
        assertThat(table("Tiers").keySet())
                .containsExactlyInAnyOrderElementsOf(properties(RateLimitProperties.Tier.class));
    }

    private static List<String> properties(Class<?> type) {
        return Stream.of(type.getRecordComponents())
                .map(component -> DataObjectPropertyName.toDashedForm(component.getName()))
                .toList();
    }

    /** Returns the second column of a section's table by its first. */
    private static Map<String, String> table(String heading) throws IOException {
        String page = String.join("\n", Files.readAllLines(ROOT.resolve("docs/configuration.md")));
        String section = page.split("\n## " + heading + "\n", -1)[1].split("\n## ", -1)[0];
        return ROW.matcher(section).results().collect(Collectors.toMap(row -> row.group(1), row -> row.group(2)));
    }

    private static List<Example> examples(String language) throws IOException {
        Pattern block = Pattern.compile("(?ms)^ *```" + language + "\\R(.*?)^ *```");
        List<Path> pages = new ArrayList<>(files(ROOT.resolve("docs"), ".md"));
        Stream.of(ROOT.resolve("README.md")).filter(Files::exists).forEach(pages::add);
        List<Example> examples = new ArrayList<>();
        for (Path page : pages) {
            String text = Files.readString(page);
            block.matcher(text)
                    .results()
                    .forEach(match -> examples.add(new Example(
                            page.getFileName() + ":"
                                    + text.substring(0, match.start(1)).lines().count(),
                            match.group(1))));
        }
        assertThat(examples).isNotEmpty();
        return examples;
    }

    private static List<Path> files(Path folder, String ending) throws IOException {
        try (Stream<Path> all = Files.walk(folder)) {
            return all.filter(file -> file.toString().endsWith(ending)).sorted().toList();
        }
    }

    private static Set<String> captures(Pattern pattern, String text) {
        return pattern.matcher(text).results().map(match -> match.group(1)).collect(Collectors.toSet());
    }
}
