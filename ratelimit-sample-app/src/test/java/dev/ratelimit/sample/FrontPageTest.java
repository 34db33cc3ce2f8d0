package dev.ratelimit.sample;

import static dev.ratelimit.sample.Browser.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.ManualTimeSource;
import dev.ratelimit.spring.RateLimiters;
import dev.ratelimit.spring.test.AutoConfigureRateLimits;
import jakarta.servlet.Filter;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.Keys;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.SpringBootTest.WebEnvironment;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Primary;
import org.springframework.core.Ordered;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.provisioning.UserDetailsManager;

/** The limits' clock stands still, so the counts are exact however slow the browser is. */
@SpringBootTest(webEnvironment = WebEnvironment.RANDOM_PORT)
@AutoConfigureRateLimits
class FrontPageTest {

    private static final List<String> WITHOUT_QUEUE =
            List.of("token-bucket", "fixed-window", "sliding-window", "sliding-counter");

    private static final String HURRY =
            "window.realTimeout = setTimeout; setTimeout = (task, delay) => realTimeout(task, delay / 8); ";
    private static final String SLOW_DOWN = "setTimeout = realTimeout; ";

    private static final Gate requests = new Gate();
    private static final Gate words = new Gate();

    private static Browser browser;

    @Autowired
    RateLimiters limiters;

    @Autowired
    ManualTimeSource time;

    private String home;

    @TestConfiguration
    static class Gates {

        @Bean
        FilterRegistrationBean<Filter> freezer() {
            var registration = new FilterRegistrationBean<Filter>((request, response, chain) -> {
                requests.pass();
                chain.doFilter(request, response);
            });
            registration.setOrder(Ordered.HIGHEST_PRECEDENCE);
            return registration;
        }

        @Bean
        @Primary
        Adviser gatedAdviser() {
            return new Adviser() {
                @Override
                void think() {
                    words.pass();
                }
            };
        }
    }

    /** Starts the browser here and not before all tests, so that each test is reported as skipped without it. */
    @BeforeEach
    void open(@LocalServerPort int port) {
        if (browser == null) {
            browser = new Browser();
        }
        home = "http://127.0.0.1:" + port + "/";
        browser.driver().manage().deleteAllCookies();
        browser.driver().get(home);
        awaitTables();
    }

    @AfterEach
    void openTheGates() {
        requests.open();
        words.open();
    }

    @AfterAll
    static void quit() {
        if (browser != null) {
            browser.driver().quit();
        }
    }

    @Test
    void theFirstButtonPlaysTwoBurstsThatAreCountedDrawnAndShownInTheTables() {
        browser.run(HURRY + "document.querySelector('button').click(); " + SLOW_DOWN);

        eventually(() -> {
            WITHOUT_QUEUE.forEach(lane -> assertLane(lane, 10, 20));
            assertLane("leaky-bucket", 4, 26);
            assertThat(browser.texts("#policies td")).containsSequence("token-bucket", "10/5s", "10", "20");
            assertThat(browser.texts("#keys td")).startsWith("ip=127.0.0.1", "leaky-bucket", "26");
        });
        assertThat(browser.text("#caption")).startsWith("The second burst");
        assertThat(browser.texts("#problem")).isEmpty();
        assertThat(browser.<List<String>>run("return performance.getEntriesByType('resource').map(e => e.name)"))
                .isNotEmpty()
                .allMatch(url -> url.startsWith(home));

        browser.click("#clear");

        assertThat(browser.texts(".lane rect")).isEmpty();
        assertThat(browser.texts(".lane dd")).containsOnly("0");
    }

    @Test
    void wheneverThePatternStartsEachAlgorithmAdmitsAnotherShareOfItsSecondBurst() {
        List<List<Long>> delays = browser.run("""
                return import('./pattern.js').then(({ burstDelays }) =>
                  Array.from({ length: 50 }, (_, tenth) => burstDelays(100 * tenth)))""");

        for (int tenth = 0; tenth < 50; tenth++) {
            String key = "started at " + tenth;
            List<Long> bursts = delays.get(tenth);
            time.advance(Duration.ofMillis(100L * tenth + bursts.get(0)));
            assertThat(burst(key)).containsOnly(10L);
            time.advance(Duration.ofMillis(bursts.get(1) - bursts.get(0)));

            assertThat(burst(key)).as(key).doesNotHaveDuplicates();

            time.advance(Duration.ofMillis(20_000 - 100L * tenth - bursts.get(1)));
        }
    }

    @Test
    void timeInTheBrowsersOwnQueueIsNotDrawnAsAWait() throws InterruptedException {
        requests.shut();
        browser.click("#burst");
        Thread.sleep(400);
        requests.open();

        eventually(() -> assertLane("leaky-bucket", 4, 11));
        // That is three, unless the machine is so busy that the first one is slow as well.
        int heldByTheServer = browser.<Long>run("""
                        return performance.getEntriesByType('resource').filter(e => e.name.includes('demo/leaky')
                          && e.responseStatus === 204 && e.responseStart - e.requestStart > 200).length""").intValue();
        assertThat(browser.texts("#leaky-bucket rect.queued"))
                .hasSize(heldByTheServer)
                .hasSizeBetween(3, 4);
    }

    @Test
    void aSteadyStreamRunsIntoTheLimitAndStopsWhenTold() {
        assertThat(browser.find("#rate").getAccessibleName()).isEqualTo("Requests a second in the stream");
        browser.find("#rate").sendKeys(Keys.END);
        browser.click("#stream");
        assertThat(browser.texts("#stream, #rate-shown")).containsExactly("Stop the stream", "8 a second");

        eventually(
                () -> assertThat(browser.texts(".lane dd.refused")).hasSize(5).doesNotContain("0"));
        browser.click("#stream");

        assertThat(browser.text("#stream")).isEqualTo("Start a stream");
        eventually(() -> {
            List<String> before = browser.texts(".lane dd");
            Thread.sleep(400);
            assertThat(browser.texts(".lane dd")).isEqualTo(before);
            assertThat(browser.texts(".lane dd.admitted")).containsExactly("10", "4", "10", "10", "10");
        });
    }

    @Test
    void aFrozenServerIsAnnouncedOnceAndWhatPiledUpIsNeverDrawn() {
        browser.run("""
                window.changes = [];
                new MutationObserver(records => changes.push(...records.map(record => record.type)))
                  .observe(problem, { attributes: true, childList: true, characterData: true, subtree: true })""");
        requests.shut();
        browser.run(HURRY);
        browser.click("#stream");

        eventually(() -> assertThat(browser.text("#problem")).contains("not answering"));
        assertThat(browser.text("#stream")).isEqualTo("Start a stream");
        browser.run("window.realFetch = fetch; fetch = () => Promise.reject(new TypeError('No connection'))");
        browser.click("#burst");
        browser.run(SLOW_DOWN + "fetch = realFetch");
        assertThat(browser.<List<String>>run("return changes")).containsExactly("childList", "attributes");

        requests.open();

        eventually(() -> assertThat(browser.texts("#problem")).isEmpty());
        assertThat(browser.texts(".lane rect")).isEmpty();
    }

    @Test
    void aUserSeesTheirQuotaChangesPlanAndSignsOut() {
        signIn("free", "password");
        assertThat(browser.text("#who")).isEqualTo("Signed in as free");
        browser.click("#book");
        eventually(() ->
                assertThat(quotas("api")).containsExactly("30 calls/min", "29 left", "1000 calls/day", "999 left"));
        assertThat(browser.text("#answer")).contains("200: Frankenstein");

        signIn("premium", "password");
        assertThat(browser.text("#who")).isEqualTo("Signed in as premium");
        assertThat(quotas("api")).containsExactly("300 calls/min", "300 left");
        limiters.policy("BookController.search").charge("premium", 5);
        browser.click("#search");
        eventually(() -> assertThat(browser.text("#answer"))
                .endsWith("429: refused by the BookController.search policy. Retry in 12 s."));

        submit("#sign-out");
        assertThat(browser.texts("#who, #sign-out")).containsExactly("Sign in");
        assertThat(quotas("api")).startsWith("30 calls/min", "30 left");
    }

    @Test
    void theSixthWrongPasswordEndsOnAPageThatSaysWhenToRetry() {
        for (int guess = 0; guess < 5; guess++) {
            signIn("free", "guess");
            assertThat(browser.text("#wrong-password")).startsWith("Wrong user name or password");
        }

        signIn("free", "guess");

        assertThat(browser.text("main")).contains("Too many wrong passwords", "try again in 5 minutes");
        submit("main a");
        assertThat(browser.texts("#policies td"))
                .containsSequence("login", "5/5m sliding-window\ncounts only wrong passwords", "–", "1");
    }

    @Test
    void aThirdStreamIsRefusedAndTheMonthIsChargedTheWordsThatWereSent() {
        words.shut();
        browser.click("#ask");
        browser.click("#ask");
        eventually(() -> {
            assertThat(browser.texts("#advice li")).as("the answers so far").containsExactly("Try ", "Try ");
            assertThat(quotas("plan")).containsExactly("500 words/month", "400 left", "2 streams at once", "0 left");
        });

        browser.click("#ask");
        eventually(() -> assertThat(browser.text("#advice .refusal"))
                .isEqualTo("429: refused by the streams policy. Retry in 1 s."));
        words.open();

        eventually(() -> {
            assertThat(browser.texts("#advice small"))
                    .containsExactlyInAnyOrder("Charged 27 words", "Charged 44 words");
            assertThat(quotas("plan")).containsExactly("500 words/month", "429 left", "2 streams at once", "2 left");
        });
        assertThat(browser.text("#advice")).contains("Try Frankenstein by Mary Shelley.");
    }

    @Test
    void thePolicyTableShowsTiersAndKeepsASelectionWhileItsCountsChange() {
        browser.run("getSelection().selectAllChildren(policies.rows[1].cells[1])");

        browser.click("#book");

        eventually(() -> assertThat(browser.texts("#policies td"))
                .containsSequence("api", "30/min, 1000/day\npremium: 300/min", "1", "0"));
        assertThat(browser.<String>run("return getSelection().toString()")).startsWith("30/min, 1000/day");
    }

    @Test
    void onAPhoneEveryColumnIsInView() {
        browser.driver()
                .executeCdpCommand(
                        "Emulation.setDeviceMetricsOverride",
                        Map.of("width", 390, "height", 844, "deviceScaleFactor", 1, "mobile", false));
        try {
            assertThat(browser.<List<String>>run("""
                            return [...document.querySelectorAll('th, td, button, input, .quotas span')]
                              .filter(e => e.getBoundingClientRect().right
                                > Math.min(390, e.closest('.card').getBoundingClientRect().right))
                              .map(e => e.outerHTML)""")).isEmpty();
        } finally {
            browser.driver().executeCdpCommand("Emulation.clearDeviceMetricsOverride", Map.of());
        }
    }

    @Test
    void aNameThatContainsHtmlIsShownAsText(@Autowired UserDetailsManager users) {
        String name = "<img src=x><b>bold</b>&amp;";
        users.createUser(User.withUsername(name).password("{noop}secret").build());
        signIn(name, "secret");
        limiters.policy("api").charge(name, 30);

        browser.click("#book");

        eventually(() -> assertThat(browser.texts("#keys td:first-child")).containsExactly(name));
        assertThat(browser.text("#who")).endsWith(name);
        assertThat(browser.texts("#keys td *, #who *")).isEmpty();
    }

    /** Returns how much of a burst each algorithm admits. */
    private List<Long> burst(String key) {
        return WITHOUT_QUEUE.stream()
                .map(limiters::policy)
                .map(policy -> IntStream.range(0, 15)
                        .filter(unused -> policy.tryAcquire(key))
                        .count())
                .toList();
    }

    private static void signIn(String name, String password) {
        browser.run(
                "document.forms[0].username.value = arguments[0]; document.forms[0].password.value = arguments[1]",
                name,
                password);
        submit("#sign-in");
    }

    /** Clicks, and waits until the next page is complete. */
    private static void submit(String selector) {
        browser.run("window.isOld = true");
        browser.click(selector);
        eventually(() -> assertThat(browser.<Boolean>run("return !window.isOld && document.readyState === 'complete'"))
                .isTrue());
        if (!browser.texts(".lane").isEmpty()) {
            awaitTables();
        }
    }

    private static void awaitTables() {
        eventually(() -> assertThat(browser.texts("#policies td")).isNotEmpty());
    }

    private static List<String> quotas(String card) {
        return browser.texts("#" + card + "-quotas span");
    }

    private static void assertLane(String lane, int admitted, int refused) {
        assertThat(browser.texts("#" + lane + " dd")).as(lane).containsExactly("" + admitted, "" + refused);
        assertThat(browser.texts("#" + lane + " rect:not(.refused)")).as(lane).hasSize(admitted);
        assertThat(browser.texts("#" + lane + " rect.refused")).as(lane).hasSize(refused);
    }
}
