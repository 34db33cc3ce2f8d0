package dev.ratelimit.spring.hints;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Modifier;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.asm.ClassReader;
import org.springframework.asm.ClassVisitor;
import org.springframework.asm.ClassWriter;
import org.springframework.asm.MethodVisitor;
import org.springframework.asm.Opcodes;
import org.springframework.asm.SpringAsmInfo;
import org.springframework.asm.Type;

/** Loads our classes and Caffeine's afresh, with their reflective calls turned to {@link Lookups}. */
final class WatchingLoader extends ClassLoader {
    private static final Set<String> WATCHED = Stream.of(Lookups.class.getDeclaredMethods())
            .filter(method -> Modifier.isPublic(method.getModifiers()))
            .map(method -> method.getName() + Type.getMethodDescriptor(method))
            .collect(Collectors.toSet());

    WatchingLoader() {
        super(WatchingLoader.class.getClassLoader());
    }

    @Override
    protected synchronized Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        boolean isOurs = name.startsWith("dev.ratelimit.") || name.startsWith("com.github.benmanes.");
        if (!isOurs || name.equals(Lookups.class.getName())) {
            return super.loadClass(name, resolve);
        }
        Class<?> loaded = findLoadedClass(name);
        if (loaded != null) {
            return loaded;
        }
        try (InputStream file = getResourceAsStream(name.replace('.', '/') + ".class")) {
            if (file == null) {
                throw new ClassNotFoundException(name);
            }
            ClassWriter writer = new ClassWriter(0);
            new ClassReader(file).accept(new Redirection(writer), 0);
            byte[] code = writer.toByteArray();
            return defineClass(name, code, 0, code.length);
        } catch (IOException e) {
            throw new ClassNotFoundException(name, e);
        }
    }

    private static final class Redirection extends ClassVisitor {
        Redirection(ClassVisitor next) {
            super(SpringAsmInfo.ASM_VERSION, next);
        }

        @Override
        public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
            return new MethodVisitor(api, super.visitMethod(access, name, type, signature, thrown)) {
                @Override
                public void visitMethodInsn(
                        int opcode, String owner, String called, String given, boolean inInterface) {
                    String asStatic = opcode == Opcodes.INVOKESTATIC ? given : "(L" + owner + ";" + given.substring(1);
                    if (WATCHED.contains(called + asStatic)) {
                        super.visitMethodInsn(
                                Opcodes.INVOKESTATIC, Type.getInternalName(Lookups.class), called, asStatic, false);
                    } else {
                        super.visitMethodInsn(opcode, owner, called, given, inInterface);
                    }
                }
            };
        }
    }
}
