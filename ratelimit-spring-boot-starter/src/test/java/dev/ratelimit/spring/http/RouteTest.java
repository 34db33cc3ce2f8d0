package dev.ratelimit.spring.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.web.util.pattern.PathPatternParser;

class RouteTest {

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "api/**          | Start it with a slash",
                "FETCH /a        | optional HTTP method",
                "/a /b           | commas between several",
                "/search?q=1     | Leave out any query",
                "/items/:id      | /items/{id}",
                "/items/{id      | Correct the pattern",
                "/100%           | Correct the pattern"
            })
    void aPatternThatCannotMatchIsRefusedWithTheFix(String text, String fix) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Route.parse(text, PathPatternParser.defaultInstance))
                .withMessageContaining(fix);
    }

    @Test
    void aRouteHasOneSpelling() {
        assertThat(Route.parse("post \t/a/{id:\\d+}", PathPatternParser.defaultInstance)
                        .text())
                .isEqualTo("POST /a/{id:\\d+}");
    }
}
