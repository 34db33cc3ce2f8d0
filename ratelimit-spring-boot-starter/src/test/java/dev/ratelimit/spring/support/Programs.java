package dev.ratelimit.spring.support;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;

/** The programs that tests drive. */
public final class Programs {

    private Programs() {}

    /** Finds a program on the PATH or elsewhere. Without it the test is skipped and says so, or fails if CI is true. */
    public static Path require(String name, String... elsewhere) {
        String folders = System.getenv("PATH") + File.pathSeparator + "/usr/sbin";
        return Stream.concat(Stream.of(folders.split(File.pathSeparator)), Stream.of(elsewhere))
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
