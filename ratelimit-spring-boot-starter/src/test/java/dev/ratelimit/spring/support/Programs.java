package dev.ratelimit.spring.support;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.Assumptions;

/** The programs that tests drive. */
public final class Programs {

    private Programs() {}

    /** Finds a program on the PATH. Without it the test is skipped and says so, or fails if CI is true. */
    public static Path require(String name) {
        String folders = System.getenv("PATH") + File.pathSeparator + "/usr/sbin";
        return Arrays.stream(folders.split(File.pathSeparator))
                .map(folder -> Path.of(folder, name))
                .filter(Files::isExecutable)
                .findFirst()
                .orElseGet(() -> missing(name));
    }

    private static Path missing(String name) {
        if (Boolean.parseBoolean(System.getenv("CI"))) {
            throw new AssertionError(name + " is not installed, and CI must run every test");
        }
        return Assumptions.abort("Skipped, because " + name + " is not installed");
    }
}
