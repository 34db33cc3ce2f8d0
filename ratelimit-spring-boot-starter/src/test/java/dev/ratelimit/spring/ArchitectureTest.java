package dev.ratelimit.spring;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideOutsideOfPackages;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ArchitectureTest {

    private static final String STARTER = "dev.ratelimit.spring";
    private static final JavaClasses CLASSES = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .importPackages("dev.ratelimit");

    @Test
    void packagesHaveNoCycles() {
        slices().matching("dev.(**)").should().beFreeOfCycles().check(CLASSES);
    }

    /** Each package, and all that it may use besides the core and the types that applications import. */
    @ParameterizedTest
    @CsvSource({
        "support, ''",
        "web, ''",
        "store, ''",
        "store.memory, store support",
        "store.shared, store store.memory support",
        "store.redis, store store.memory store.shared support",
        "store.serialized, store store.shared support",
        "store.jdbc, store store.serialized store.shared support",
        "store.memcached, store store.serialized store.shared support",
        "engine, store store.memory support",
        "http, engine support",
        "aop, engine store support",
        "client, engine",
        "messaging, aop engine http support",
        "graphql, aop engine http support",
        "openapi, aop engine http servlet support",
        "servlet.security, http support",
        "reactive.security, http support",
        "reactive, aop engine http reactive.security support",
        "servlet, aop engine http servlet.security support web",
        "admin, engine store support",
        "actuate, admin engine store store.shared support"
    })
    void aRequestFlowsOneWay(String name, String allowed) {
        String[] packages = Stream.of((name + " " + allowed).strip().split(" "))
                .map(each -> STARTER + "." + each)
                .toArray(String[]::new);
        noClasses()
                .that()
                .resideInAPackage(STARTER + "." + name)
                .should()
                .dependOnClassesThat(resideInAPackage(STARTER + ".*..").and(resideOutsideOfPackages(packages)))
                .check(CLASSES);
    }

    /** Each library, and the only packages that may use it. */
    @ParameterizedTest
    @CsvSource({
        "jakarta.servlet.., servlet.. web actuate",
        "org.springframework.web.servlet.., servlet.. actuate openapi",
        "org.springframework.web.reactive.., reactive.. actuate client",
        "org.springframework.http.., servlet.. reactive.. http actuate client messaging graphql openapi",
        "org.springframework.web.., servlet.. reactive.. http actuate client messaging graphql openapi",
        "org.springframework.security.web.., servlet.security reactive.security",
        "org.springframework.messaging.., messaging",
        "org.springframework.graphql.., graphql",
        "org.springdoc.., openapi",
        "io.undertow.., servlet",
        "java.sql.., store.jdbc",
        "com.spotify.., store.memcached",
        "io.lettuce.., store.redis",
        "org.springframework.data.redis.., store.redis"
    })
    void aLibraryStaysInItsAdapter(String library, String adapters) {
        noClasses()
                .that()
                .resideOutsideOfPackages(Stream.of(adapters.split(" "))
                        .map(name -> STARTER + "." + name)
                        .toArray(String[]::new))
                .should()
                .dependOnClassesThat()
                .resideInAPackage(library)
                .check(CLASSES);
    }

    @Test
    void nothingButTheTestSliceImportsTheWiring() {
        noClasses()
                .that()
                .resideOutsideOfPackages(STARTER + ".autoconfigure", STARTER + ".test")
                .should()
                .dependOnClassesThat()
                .resideInAPackage(STARTER + ".autoconfigure")
                .check(CLASSES);
    }

    @Test
    void theCoreNeedsOnlyTheJdk() {
        noClasses()
                .that()
                .resideInAPackage("dev.ratelimit")
                .should()
                .dependOnClassesThat()
                .resideOutsideOfPackages("dev.ratelimit", "java..", "org.jspecify..")
                .check(CLASSES);
    }
}
