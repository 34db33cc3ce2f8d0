package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import io.swagger.v3.oas.models.Operation;
import io.swagger.v3.parser.OpenAPIV3Parser;
import io.swagger.v3.parser.core.models.ParseOptions;
import io.swagger.v3.parser.core.models.SwaggerParseResult;
import java.util.regex.Pattern;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class OpenApiDocumentTest {

    private static final Pattern REFERENCE = Pattern.compile("\"\\$ref\":\"#([^\"]+)\"");

    @ParameterizedTest
    @CsvSource({"openapi_3_0, 3.0", "openapi_3_1, 3.1"})
    void theDocumentIsValidAndShowsTheLimits(String setting, String version) {
        String text = fetch(setting);
        ParseOptions options = new ParseOptions();
        options.setValidateInternalRefs(true);

        SwaggerParseResult result = new OpenAPIV3Parser().readContents(text, null, options);

        assertThat(result.getMessages()).isEmpty();
        assertThat(result.getOpenAPI().getOpenapi()).startsWith(version);
        // The parser checks only those references that point at schemas.
        JsonNode document = JsonMapper.shared().readTree(text);
        assertThat(REFERENCE.matcher(text).results().map(match -> match.group(1)))
                .isNotEmpty()
                .allMatch(pointer -> document.at(pointer).isObject());
        assertThat(document.at("/components/headers/Retry-After/schema/type").asString())
                .isEqualTo("integer");
        assertThat(result.getOpenAPI().getPaths())
                .allSatisfy(
                        (path, item) -> assertThat(item.getGet().getResponses()).containsKey("429"));
        Operation search = result.getOpenAPI().getPaths().get("/api/search").getGet();
        assertThat(search.getDescription()).isEqualTo("""
                Rate limits:

                - `api`: 30/min, 1000/day; tier `premium`: 300/min
                - `BookController.search`: 5/min""");
    }

    private static String fetch(String version) {
        try (var sample = RunningSample.start("springdoc.api-docs.version=" + version)) {
            return sample.get("/v3/api-docs");
        }
    }
}
