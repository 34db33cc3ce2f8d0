package dev.ratelimit.sample;

import static org.awaitility.Awaitility.await;

import dev.ratelimit.spring.support.Chromium;
import java.time.Duration;
import java.util.List;
import org.awaitility.core.ThrowingRunnable;
import org.openqa.selenium.By;
import org.openqa.selenium.JavascriptException;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;

/** Chromium, read by CSS selectors. */
record Browser(ChromeDriver driver) {

    Browser() {
        this(Chromium.start());
    }

    WebElement find(String selector) {
        return driver.findElement(By.cssSelector(selector));
    }

    /** Clicks by script, which takes a tenth of the driver's time. So it has to check that a user could. */
    void click(String selector) {
        run("""
                const target = document.querySelector(arguments[0]);
                if (!target.checkVisibility()) throw new Error(`${arguments[0]} is hidden`);
                target.click();""", selector);
    }

    /** Returns the text of each match that is shown. It reads in one script, as the page changes all the time. */
    List<String> texts(String selector) {
        return run(
                "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.textContent)",
                selector);
    }

    String text(String selector) {
        return String.join(" ", texts(selector));
    }

    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    <T> T run(String script, Object... arguments) {
        return (T) driver.executeScript(script, arguments);
    }

    /** A script fails if the browser leaves the page under it. */
    static void eventually(ThrowingRunnable assertions) {
        await().pollInterval(Duration.ofMillis(40))
                .atMost(Duration.ofSeconds(60))
                .ignoreException(JavascriptException.class)
                .untilAsserted(assertions);
    }
}
