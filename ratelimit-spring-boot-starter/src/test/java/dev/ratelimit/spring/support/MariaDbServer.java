package dev.ratelimit.spring.support;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** A real MariaDB on loopback. */
public final class MariaDbServer extends DatabaseServer {

    private final Path program;
    private final Path users = folder.resolve("users.sql");

    private MariaDbServer(Path program, Path installer) {
        super("mariadb");
        this.program = program;
        try {
            Files.writeString(users, """
                    CREATE USER IF NOT EXISTS '%1$s'@'127.0.0.1' IDENTIFIED BY '%2$s';
                    GRANT ALL ON *.* TO '%1$s'@'127.0.0.1';
                    """.formatted(USER, PASSWORD));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        run(line(installer, "--skip-test-db"));
        launch();
    }

    public static DatabaseServer shared() {
        return shared(
                MariaDbServer.class,
                () -> new MariaDbServer(Programs.require("mariadbd"), Programs.require("mariadb-install-db")));
    }

    /** A killed server loses nothing that it has handed to the system, so these tests need not wait for the disk. */
    private List<String> line(Path executable, String... arguments) {
        List<String> line = new ArrayList<>(List.of(
                executable.toString(),
                "--no-defaults",
                "--datadir=" + folder.resolve("data"),
                "--skip-name-resolve",
                "--innodb-log-file-size=8M",
                "--innodb-buffer-pool-size=32M",
                "--innodb-flush-method=fsync",
                "--innodb-flush-log-at-trx-commit=2",
                "--debug-no-sync"));
        line.addAll(isRoot() ? List.of("--user=root") : List.of());
        line.addAll(List.of(arguments));
        return line;
    }

    @Override
    List<String> command() {
        return line(
                program,
                "--bind-address=127.0.0.1",
                "--port=" + port(),
                "--socket=" + folder.resolve("socket"),
                "--init-file=" + users);
    }

    @Override
    boolean isReady(String log) {
        return log.contains("ready for connections");
    }

    @Override
    String create(String schema) {
        String url = "jdbc:mariadb://127.0.0.1:" + port() + "/";
        new JdbcTemplate(new DriverManagerDataSource(url, USER, PASSWORD)).execute("CREATE DATABASE " + schema);
        return url + schema;
    }
}
