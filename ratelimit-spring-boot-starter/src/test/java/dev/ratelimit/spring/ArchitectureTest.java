package dev.ratelimit.spring;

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

    @ParameterizedTest
    @CsvSource({
        "store, policy redis aop web actuate",
        "redis, aop web actuate",
        "policy, redis aop web actuate",
        "aop, redis web actuate",
        "web, redis aop actuate"
    })
    void aRequestFlowsOneWay(String lower, String others) {
        noClasses()
                .that()
                .resideInAPackage(STARTER + "." + lower)
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(Stream.of(others.split(" "))
                        .map(name -> STARTER + "." + name)
                        .toArray(String[]::new))
                .check(CLASSES);
    }

    @Test
    void policiesAndAllBelowThemKnowNoHttp() {
        noClasses()
                .that()
                .resideInAnyPackage(
                        "dev.ratelimit",
                        STARTER,
                        STARTER + ".policy",
                        STARTER + ".store",
                        STARTER + ".redis",
                        STARTER + ".aop")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(
                        "jakarta.servlet..",
                        "org.springframework.web..",
                        "org.springframework.http..",
                        "org.springframework.security.web..")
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
