package dev.ratelimit.sample;

import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.argumentSet;

import dev.ratelimit.spring.autoconfigure.RateLimitAutoConfiguration;
import dev.ratelimit.spring.engine.Policies;
import dev.ratelimit.spring.engine.PolicySpec;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.mock.web.MockServletContext;
import org.springframework.web.context.support.GenericWebApplicationContext;

/** The sample's application.yml, as people really save and type it. */
class ApplicationYamlTest {

    @TempDir
    static Path folder;

    private static String original;
    private static List<String> expected;

    @BeforeAll
    static void readTheOriginal() throws IOException {
        original =
                Files.readString(Path.of("src/main/resources/application.yml")).replace("\r\n", "\n");
        expected = policiesIn(original.getBytes(UTF_8));
        assertThat(expected).hasSize(10);
    }

    static Stream<Arguments> spellings() {
        return Stream.of(
                saved("a byte-order mark", yaml -> "\uFEFF" + yaml, UTF_8),
                saved("UTF-16", yaml -> "\uFEFF" + yaml, UTF_16LE),
                typed("Windows line ends", yaml -> yaml.replace("\n", "\r\n")),
                typed("trailing spaces", yaml -> yaml.replace("\n", "  \n")),
                typed("deeper indentation", yaml -> yaml.replaceAll("(?m)^ +", "$0$0")),
                typed("double quotes", values(value -> '"' + value + '"')),
                typed("spaces inside single quotes", values(value -> "' " + value + " '")),
                typed(
                        "upper case",
                        values(value -> value.contains("/api") || value.startsWith("/")
                                ? value
                                : value.toUpperCase(Locale.ROOT)
                                        .replace("5M ", "5MIN ")
                                        .replaceAll("^5M$", "5MIN"))),
                typed("a method in lower case", yaml -> yaml.replace("POST", "post")),
                typed(
                        "words for units",
                        yaml -> yaml.replace("/min", " per minute").replace("/5s", " / 5 seconds")),
                typed("no space after commas", values(value -> value.replace(", ", ","))),
                typed("lists in brackets", yaml -> yaml.replaceAll("(?m)^( {6}(?:limit|paths): )(.*)", "$1[$2]")),
                typed(
                        "camel case and underscores",
                        yaml -> yaml.replace("max-wait", "maxWait").replace("ban-for", "ban_for")));
    }

    @ParameterizedTest
    @MethodSource("spellings")
    void anotherSpellingGivesTheSameLimits(UnaryOperator<String> edit, Charset charset) throws IOException {
        String edited = edit.apply(original);

        assertThat(edited).isNotEqualTo(original);
        assertThat(policiesIn(edited.getBytes(charset))).isEqualTo(expected);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            30/min          | 30                | ratelimit.policies.api.limit
            30/min          | 30/M              | month
            1000/day        | 1,000/day         | comma
            30/min, 1000/day| “30/min”          | ratelimit.policies.api.limit
            ban-for: 5m     | ban-for: 5        | ratelimit.policies.login.ban-for
            count-only      | cont-only         | cont-only
            /warehouse/**   | /warehouse**      | ratelimit.policies.warehouse.paths
            'limit: 300/min'| limit:300/min     | premium
            '  policies:'   | '  policy:'       | ratelimit.policy
            '      key: ip' | '\tkey: ip'       | TAB
            """)
    void aMistakeStopsStartupAndIsNamed(String right, String wrong, String named) {
        byte[] edited = original.replace(right, wrong).getBytes(UTF_8);

        assertThatThrownBy(() -> policiesIn(edited)).hasStackTraceContaining(named);
    }

    private static Arguments typed(String name, UnaryOperator<String> edit) {
        return saved(name, edit, UTF_8);
    }

    private static Arguments saved(String name, UnaryOperator<String> edit, Charset charset) {
        return argumentSet(name, edit, charset);
    }

    /** Edits the value of each policy's own settings. */
    private static UnaryOperator<String> values(UnaryOperator<String> edit) {
        Pattern setting = Pattern.compile("(?m)^( {6}(?!enabled)[a-z-]+: )(.+)");
        return yaml -> setting.matcher(yaml).replaceAll(line -> line.group(1) + edit.apply(line.group(2)));
    }

    private static List<String> policiesIn(byte[] yaml) throws IOException {
        Path file = Files.write(Files.createTempFile(folder, "application", ".yml"), yaml);
        try (var context = new SpringApplicationBuilder(RateLimitAutoConfiguration.class)
                .contextFactory(type -> new GenericWebApplicationContext(new MockServletContext()))
                .run("--spring.config.location=" + file.toUri())) {
            return context.getBean(Policies.class).all().stream()
                    .map(policy -> describe(policy.spec()))
                    .toList();
        }
    }

    /** Leaves out letter case and spacing, which paths and outcomes keep as they were typed. */
    private static String describe(PolicySpec spec) {
        var tiers = spec.tiers().stream()
                .map(tier -> tier.name() + "=" + tier.limits())
                .toList();
        return Arrays.asList(
                        spec.options(),
                        tiers,
                        spec.key(),
                        spec.paths(),
                        spec.maxWaitNanos(),
                        spec.countOnly(),
                        spec.headers())
                .toString()
                .toLowerCase(Locale.ROOT)
                .replace(" ", "");
    }
}
