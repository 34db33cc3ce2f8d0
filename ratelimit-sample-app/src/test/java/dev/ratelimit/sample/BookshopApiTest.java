package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;
import static org.springframework.security.test.web.servlet.request.SecurityMockMvcRequestBuilders.formLogin;
import static org.springframework.security.test.web.servlet.request.SecurityMockMvcRequestPostProcessors.httpBasic;
import static org.springframework.security.test.web.servlet.request.SecurityMockMvcRequestPostProcessors.user;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.test.AutoConfigureRateLimits;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.webmvc.test.autoconfigure.WebMvcTest;
import org.springframework.context.annotation.Import;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.test.web.servlet.RequestBuilder;
import org.springframework.test.web.servlet.assertj.MockMvcTester;

@WebMvcTest
@AutoConfigureRateLimits
@Import({Adviser.class, Catalog.class, SecurityConfiguration.class})
class BookshopApiTest {

    @Autowired
    MockMvcTester mvc;

    @Autowired
    ManualTimeSource time;

    @Test
    void theSixthSearchPassesAfterTheAdvertisedWait() {
        var search = mvc.get().uri("/api/search?q=time");
        assertThat(statuses(5, search)).containsOnly(200);
        assertThat(mvc.perform(search)).hasStatus(429).hasHeader("Retry-After", "12");

        time.advance(Duration.ofSeconds(12));

        assertThat(mvc.perform(search))
                .hasStatusOk()
                .bodyJson()
                .extractingPath("$[*].title")
                .isEqualTo(List.of("The Time Machine", "Hard Times"));
    }

    @Test
    void eachUserSearchesOnABudgetOfTheirOwn() {
        assertThat(statuses(6, mvc.get().uri("/api/search?q=a").with(user("one"))))
                .containsExactly(200, 200, 200, 200, 200, 429);

        assertThat(mvc.get().uri("/api/search?q=a").with(user("other"))).hasStatusOk();
        assertThat(mvc.get().uri("/api/search?q=a")).hasStatusOk();
    }

    @ParameterizedTest
    @CsvSource({"free, 30", "premium, 300"})
    void aPlanSetsTheLimit(String name, int limit, @Autowired UserDetailsService users) {
        var book = mvc.get().uri("/api/books/1").with(user(users.loadUserByUsername(name)));

        assertThat(statuses(limit, book)).containsOnly(200);
        assertThat(mvc.perform(book)).hasStatus(429);
    }

    @Test
    void aQuoteTakesAPermitForEachBook() {
        assertThat(statuses(6, mvc.get().uri("/api/quote?ids=1,2,3"))).containsOnly(200);

        assertThat(mvc.get().uri("/api/quote?ids=1,2,3")).hasStatus(429);
        assertThat(mvc.get().uri("/api/quote?ids=1,2"))
                .hasStatusOk()
                .bodyJson()
                .isEqualTo("{\"books\":2,\"totalCents\":1549}");
    }

    @Test
    void adviceOnAnUnknownBookCostsNoWords() {
        assertThat(mvc.get().uri("/api/advice/99")).hasStatus(404);

        assertThat(mvc.get().uri("/account"))
                .bodyJson()
                .extractingPath("$.words.quotas[0].remaining")
                .isEqualTo(500);
    }

    @Test
    void wrongPasswordsByFormAndBasicTogetherLockTheAddressOutForFiveMinutes() {
        var rightPassword = formLogin().user("free").password("password");
        assertThat(statuses(2, rightPassword)).containsOnly(302);
        assertThat(statuses(3, formLogin().user("free").password("guess"))).containsOnly(302);
        assertThat(statuses(3, mvc.get().uri("/api/books/1").with(httpBasic("free", "guess"))))
                .containsExactly(401, 401, 429);
        assertThat(mvc.perform(rightPassword)).hasStatus(429).hasHeader("Retry-After", "300");

        time.advance(Duration.ofMinutes(5));

        assertThat(mvc.perform(rightPassword)).hasRedirectedUrl("/#account");
    }

    @Test
    void noPasswordIsCheckedWhereTheLoginPolicyDoesNotCount() {
        assertThat(mvc.get().uri("/demo/token-bucket").with(httpBasic("free", "guess")))
                .hasStatus(204);
    }

    @Test
    void aSecondCallToTheWarehouseWaitsItsTurnInsteadOfBeingRefused() {
        assertThat(mvc.get().uri("/warehouse/stock/1").with(user("one"))).hasStatusOk();
        long sent = System.nanoTime();

        assertThat(mvc.get().uri("/warehouse/stock/2").with(user("other"))).hasStatusOk();

        assertThat(Duration.ofNanos(System.nanoTime() - sent)).isGreaterThanOrEqualTo(Duration.ofMillis(500));
    }

    private List<Integer> statuses(int times, RequestBuilder request) {
        return IntStream.range(0, times)
                .mapToObj(unused -> mvc.perform(request).getResponse().getStatus())
                .toList();
    }
}
