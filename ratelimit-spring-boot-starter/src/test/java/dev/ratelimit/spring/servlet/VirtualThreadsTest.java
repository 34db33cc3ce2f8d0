package dev.ratelimit.spring.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.spring.RateLimited;
import dev.ratelimit.spring.support.TestApp;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

@EnabledForJreRange(min = JRE.JAVA_21)
class VirtualThreadsTest {

    @RestController
    static class Handlers {

        @GetMapping("/filter")
        String filter() {
            return Thread.currentThread().toString();
        }

        @GetMapping("/aspect")
        @RateLimited(value = "100/s leaky-bucket", maxWait = "1min")
        String aspect() {
            return Thread.currentThread().toString();
        }

        /** Parking inside a class initializer pins on every JDK, which proves that the recording would show it. */
        @GetMapping("/pin")
        int pin() {
            return Pinning.DONE;
        }
    }

    private static final class Pinning {

        static final int DONE = park();

        private static int park() {
            LockSupport.parkNanos(1_000_000);
            return 1;
        }
    }

    @Test
    void waitingPinsNoVirtualThread(@TempDir Path folder) throws IOException {
        Path events = folder.resolve("events.jfr");
        try (Recording recording = new Recording();
                TestApp app = TestApp.start(
                        List.of(Handlers.class, TestApp.StoppedClock.class),
                        "spring.threads.virtual.enabled=true",
                        "ratelimit.policies.queue.paths=/filter",
                        "ratelimit.policies.queue.limit=100/s leaky-bucket",
                        "ratelimit.policies.queue.max-wait=1min",
                        "ratelimit.policies.queue.ban-for=1min")) {
            recording
                    .enable("jdk.VirtualThreadPinned")
                    .withThreshold(Duration.ZERO)
                    .withStackTrace();
            recording.start();
            var sent = Stream.of("/filter", "/aspect")
                    .flatMap(path -> MaxWaitTest.atOnce(app, 60, path).stream())
                    .toList();
            assertThat(sent).allMatch(response -> response.join().body().startsWith("VirtualThread"));
            app.get("/pin");
            recording.dump(events);
        }

        List<RecordedEvent> pinned = RecordingFile.readAllEvents(events);
        assertThat(pinned).anyMatch(event -> runs("park", event)).noneMatch(event -> runs("sleepUntil", event));
    }

    private static boolean runs(String method, RecordedEvent event) {
        return event.getStackTrace() != null
                && event.getStackTrace().getFrames().stream()
                        .anyMatch(frame -> frame.getMethod().getName().equals(method)
                                && frame.getMethod().getType().getName().startsWith("dev.ratelimit"));
    }
}
