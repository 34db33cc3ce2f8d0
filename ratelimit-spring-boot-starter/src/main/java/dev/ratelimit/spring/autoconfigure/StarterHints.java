package dev.ratelimit.spring.autoconfigure;

import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.spring.RateLimited;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.lang.reflect.RecordComponent;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.ExecutableMode;
import org.springframework.aot.hint.MemberCategory;
import org.springframework.aot.hint.ReflectionHints;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.asm.ClassReader;
import org.springframework.asm.ClassVisitor;
import org.springframework.asm.MethodVisitor;
import org.springframework.asm.SpringAsmInfo;
import org.springframework.boot.context.properties.bind.BindableRuntimeHintsRegistrar;
import org.springframework.core.io.Resource;
import org.springframework.core.io.support.PathMatchingResourcePatternResolver;
import org.springframework.util.ClassUtils;

/** Tells a native image what the starter reaches by name in any application. Each shared store adds its own. */
final class StarterHints implements RuntimeHintsRegistrar {
    /** Caffeine picks a class of cache and one of node by a cache's settings. These are what ours come to. */
    private static final List<String> CAFFEINE_SHAPES = List.of("SSMS", "PSMS", "SSMW", "PSMW", "WS", "FS");

    /** With their superclasses, these have the other fields to which Caffeine makes handles. */
    private static final List<String> CAFFEINE_PARTS =
            List.of("BoundedBuffer", "BoundedBuffer$RingBuffer", "MpscGrowableArrayQueue");

    private static final Pattern CLASS_NAME = Pattern.compile("([a-z]\\w*\\.){2,}[A-Z][\\w$]*");

    @Override
    public void registerHints(RuntimeHints hints, @Nullable ClassLoader loader) {
        Types types = new Types(hints.reflection(), loader);
        classesLookedFor(types);
        fieldHandles(types);
        servers(types);
        security(types);
        types.methods("io.swagger.v3.oas.models.responses.ApiResponse", "(get|set).*");

        accessors(hints.reflection(), RateLimitProperties.class);
        BindableRuntimeHintsRegistrar.forTypes(ServerSettings.HealthGroup.class).registerHints(hints);
        for (Class<?> annotation : List.of(RateLimited.class, RateLimited.List.class)) {
            hints.reflection().registerType(annotation, MemberCategory.INVOKE_PUBLIC_METHODS);
            hints.proxies().registerJdkProxy(annotation);
        }
        hints.resources().registerResourceBundle("inet.ipaddr.IPAddressResources");
    }

    /**
     * Code asks by name whether a library is there, and would take a class without a hint for a missing one. So each class
     * that a string in our code names gets one, and no list can fall behind.
     */
    private static void classesLookedFor(Types types) {
        MethodVisitor strings = new MethodVisitor(SpringAsmInfo.ASM_VERSION) {
            @Override
            public void visitLdcInsn(Object constant) {
                if (constant instanceof String name && CLASS_NAME.matcher(name).matches()) {
                    types.ifPresent(name, types.hints::registerType);
                }
            }
        };
        ClassVisitor methods = new ClassVisitor(SpringAsmInfo.ASM_VERSION) {
            @Override
            public MethodVisitor visitMethod(
                    int access, String name, String type, @Nullable String signature, String @Nullable [] thrown) {
                return strings;
            }
        };
        types.files("dev/ratelimit/spring/**/*", file -> file.accept(methods, ClassReader.SKIP_DEBUG));
    }

    private static void fieldHandles(Types types) {
        Predicate<Field> isVolatile = field -> Modifier.isVolatile(field.getModifiers());
        types.fields("dev.ratelimit.TokenBucket", isVolatile);
        types.fields("dev.ratelimit.FixedWindow", isVolatile);
        // The packaged jar has Caffeine under another name, which no published metadata knows.
        String caffeine = Caffeine.class.getPackageName() + ".";
        CAFFEINE_PARTS.forEach(name -> types.fields(caffeine + name, isVolatile));
        for (String shape : CAFFEINE_SHAPES) {
            types.fields(
                    caffeine + shape, isVolatile.or(field -> field.getName().equals("FACTORY")));
            types.ifPresent(
                    caffeine + shape,
                    type -> types.hints.registerType(type, MemberCategory.INVOKE_DECLARED_CONSTRUCTORS));
        }
    }

    private static void servers(Types types) {
        types.fields(
                "org.apache.catalina.core.StandardPipeline",
                field -> field.getName().equals("first"));
        types.methods("org.eclipse.jetty.ee10.servlet.ServletApiRequest", "getRequest");
        types.methods("org.eclipse.jetty.ee11.servlet.ServletApiRequest", "getRequest");
    }

    /** The URLs that Spring Security answers itself are read from its filters, of which any may be in a chain. */
    private static void security(Types types) {
        Predicate<Field> isSecuritys =
                field -> field.getDeclaringClass().getName().startsWith("org.springframework.security.");
        for (String ending : List.of("Filter", "RequestResolver")) {
            types.files("org/springframework/security/**/*" + ending, file -> {
                String name = ClassUtils.convertResourcePathToClassName(file.getClassName());
                types.fields(name, isSecuritys);
                types.methods(name, "requiresAuthentication|successfulAuthentication");
            });
        }
    }

    /** Boot's hints let it bind the properties. Our checks also read them. */
    private static void accessors(ReflectionHints hints, Class<?> type) {
        if (type.isRecord()) {
            for (RecordComponent component : type.getRecordComponents()) {
                hints.registerMethod(component.getAccessor(), ExecutableMode.INVOKE);
            }
            Stream.of(type.getDeclaredClasses()).forEach(nested -> accessors(hints, nested));
        }
    }

    /** Registers members one by one, as the categories for fields differ between Spring 6 and 7. */
    private record Types(ReflectionHints hints, @Nullable ClassLoader loader) {
        void fields(String name, Predicate<Field> which) {
            ifPresent(name, type -> {
                for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
                    Stream.of(owner.getDeclaredFields()).filter(which).forEach(hints::registerField);
                }
            });
        }

        void methods(String name, String pattern) {
            ifPresent(
                    name,
                    type -> Stream.of(type.getDeclaredMethods())
                            .filter(method -> method.getName().matches(pattern))
                            .forEach(method -> hints.registerMethod(method, ExecutableMode.INVOKE)));
        }

        void ifPresent(String name, Consumer<Class<?>> register) {
            try {
                register.accept(ClassUtils.forName(name, loader));
            } catch (ClassNotFoundException | LinkageError absent) {
                // The application lacks this class or one that it needs, so it cannot use it either.
            }
        }

        void files(String pattern, Consumer<ClassReader> read) {
            try {
                for (Resource file : new PathMatchingResourcePatternResolver(loader)
                        .getResources("classpath*:" + pattern + ".class")) {
                    read.accept(new ClassReader(file.getContentAsByteArray()));
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
