package dev.ratelimit.spring.support;

import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;

/** A headless browser from the PATH. */
public final class Chromium {

    private Chromium() {}

    /** Starts a browser with an empty profile, which the caller has to quit. */
    public static ChromeDriver start() {
        ChromeOptions options = new ChromeOptions()
                .setBinary(Programs.require("chromium").toFile())
                .addArguments(
                        "--headless",
                        "--window-size=1280,1100",
                        "--disable-gpu",
                        "--disable-quic",
                        "--disable-dev-shm-usage",
                        "--no-first-run",
                        "--disable-background-networking",
                        "--disable-component-update",
                        "--disable-sync");
        if ("root".equals(System.getProperty("user.name"))) {
            // Chromium refuses to start as root with its sandbox on.
            options.addArguments("--no-sandbox");
        }
        ChromeDriverService service = new ChromeDriverService.Builder()
                .usingDriverExecutable(Programs.require("chromedriver").toFile())
                .build();
        return new ChromeDriver(service, options);
    }
}
