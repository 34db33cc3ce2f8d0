package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.spring.support.Chromium;
import dev.ratelimit.spring.test.AutoConfigureRateLimits;
import java.time.Duration;
import java.util.List;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.chrome.ChromeDriver;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.SpringBootTest.WebEnvironment;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.provisioning.UserDetailsManager;

/** The limits' clock stands still, so the counts are exact however slow the browser is. */
@SpringBootTest(webEnvironment = WebEnvironment.RANDOM_PORT)
@AutoConfigureRateLimits
class FrontPageTest {

    private static final List<String> WITHOUT_QUEUE =
            List.of("token-bucket", "fixed-window", "sliding-window", "sliding-counter");

    private static ChromeDriver browser;

    private String home;

    /** Starts the browser here and not before all tests, so that each test is reported as skipped without it. */
    @BeforeEach
    void open(@LocalServerPort int port) {
        if (browser == null) {
            browser = Chromium.start();
        }
        home = "http://127.0.0.1:" + port + "/";
        browser.manage().deleteAllCookies();
        browser.get(home);
    }

    @AfterAll
    static void quit() {
        if (browser != null) {
            browser.quit();
        }
    }

    @Test
    void aBurstIsCountedDrawnAndShownInTheTablesForEachAlgorithm() {
        click("burst");

        eventually(() -> {
            WITHOUT_QUEUE.forEach(lane -> assertLane(lane, 10, 5));
            assertLane("leaky-bucket", 4, 11);
            assertThat(texts("#leaky-bucket rect.queued")).hasSizeGreaterThanOrEqualTo(3);
            assertThat(texts("#policies td")).containsSequence("token-bucket", "10/5s", "10", "5");
            assertThat(texts("#keys td")).startsWith("ip=127.0.0.1", "leaky-bucket", "11");
        });
        assertThat(texts("#problem:not([hidden])")).isEmpty();
        assertThat(strings("return performance.getEntriesByType('resource').map(entry => entry.name)"))
                .isNotEmpty()
                .allMatch(url -> url.startsWith(home));

        click("clear");

        assertThat(texts(".lane rect")).isEmpty();
        assertThat(texts(".lane dd")).containsOnly("0");
    }

    @Test
    void aSteadyStreamRunsIntoTheLimitAndStopsWhenTold() {
        browser.findElement(By.id("rate")).sendKeys(Keys.END);
        click("stream");
        assertThat(texts("#stream[aria-pressed=true], #rate-shown")).containsExactly("Steady stream", "8");

        eventually(() -> assertThat(texts(".lane dd.refused")).hasSize(5).doesNotContain("0"));
        click("stream");

        eventually(() -> assertThat(texts(".lane dd.admitted")).containsExactly("10", "4", "10", "10", "10"));
        eventually(() -> {
            List<String> before = texts(".lane dd");
            Thread.sleep(400);
            assertThat(texts(".lane dd")).isEqualTo(before);
        });
    }

    @Test
    void aKeyThatContainsHtmlIsShownAsText(@Autowired UserDetailsManager users) {
        String name = "<img src=x><b>bold</b>&amp;";
        users.createUser(User.withUsername(name).password("{noop}secret").build());
        browser.findElement(By.linkText("Sign in")).click();
        browser.findElement(By.name("username")).sendKeys(name);
        browser.findElement(By.name("password")).sendKeys("secret");
        browser.findElement(By.tagName("button")).click();
        eventually(() -> assertThat(texts(".lane dd.admitted")).hasSize(5));

        click("burst");

        eventually(() -> assertLane("leaky-bucket", 4, 11));
        eventually(() -> assertThat(texts("#keys td:first-child")).hasSize(5).containsOnly(name));
        assertThat(texts("#keys td *")).isEmpty();
    }

    private static void assertLane(String lane, int admitted, int refused) {
        assertThat(texts("#" + lane + " dd")).as(lane).containsExactly("" + admitted, "" + refused);
        assertThat(texts("#" + lane + " rect:not(.refused)")).as(lane).hasSize(admitted);
        assertThat(texts("#" + lane + " rect.refused")).as(lane).hasSize(refused);
    }

    private static void click(String id) {
        browser.findElement(By.id(id)).click();
    }

    /** Reads in one script, because the page replaces its rows and marks all the time. */
    private static List<String> texts(String selector) {
        return strings("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector);
    }

    @SuppressWarnings("unchecked")
    private static List<String> strings(String script, Object... arguments) {
        return (List<String>) browser.executeScript(script, arguments);
    }

    private static void eventually(ThrowingRunnable assertions) {
        await().atMost(Duration.ofSeconds(60)).untilAsserted(assertions);
    }
}
