// Class files that only generators and obfuscators write: messages, access and reflection.
// jars: asm.jar
import static org.objectweb.asm.Opcodes.*;

import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import org.objectweb.asm.*;

public class HandMadeClasses extends ClassLoader {
    static final String OBJECT = "java/lang/Object", RESULT = "()Ljava/lang/Object;";
    static final int INTERFACE = ACC_PUBLIC | ACC_INTERFACE | ACC_ABSTRACT;
    static final Handle LAMBDA = new Handle(H_INVOKESTATIC, "java/lang/invoke/LambdaMetafactory", "metafactory",
        "(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodType;"
        + "Ljava/lang/invoke/MethodHandle;Ljava/lang/invoke/MethodType;)Ljava/lang/invoke/CallSite;", false);

    final Map<String, byte[]> files = new HashMap<>();

    @Override protected Class<?> findClass(String name) {
        byte[] bytes = files.get(name);
        if (bytes == null) throw new IllegalStateException(name);
        return defineClass(name, bytes, 0, bytes.length);
    }

    HandMadeClasses with(int version, int access, String name, Consumer<ClassWriter> members) {
        ClassWriter writer = new ClassWriter(0);
        writer.visit(version, access, name, null, OBJECT, null);
        members.accept(writer);
        files.put(name, writer.toByteArray());
        return this;
    }

    static void method(ClassWriter writer, int access, String name, String descriptor, Consumer<MethodVisitor> code) {
        MethodVisitor m = writer.visitMethod(access, name, descriptor, null, null);
        code.accept(m);
        m.visitMaxs(4000, 1);
    }

    Object run(int version, int access, Consumer<MethodVisitor> code) throws Exception {
        with(version, access, "Main", writer -> method(writer, ACC_PUBLIC | ACC_STATIC, "run", RESULT, code));
        return loadClass("Main").getMethod("run").invoke(null);
    }

    static void emit(MethodVisitor m, int... opcodes) { for (int opcode : opcodes) m.visitInsn(opcode); }

    static void construct(MethodVisitor m, String type) {
        m.visitTypeInsn(NEW, type);
        emit(m, DUP);
        m.visitMethodInsn(INVOKESPECIAL, type, "<init>", "()V", false);
    }

    static void lambda(MethodVisitor m) {
        var type = org.objectweb.asm.Type.getMethodType("()V");
        m.visitInvokeDynamicInsn("run", "()LAction;", LAMBDA, type, new Handle(H_INVOKESTATIC, "java/lang/System", "gc", "()V", false), type);
        emit(m, ARETURN);
    }

    static void show(String name, Callable<Object> action) throws Exception {
        try {
            System.out.println(name + ": " + action.call());
        } catch (InvocationTargetException wrapper) {
            Throwable thrown = wrapper.getCause(), root = thrown;
            while (root.getCause() != null) root = root.getCause();
            System.out.println(name + ": " + thrown.getClass() + " from " + root.getClass() + ", " + (thrown.getMessage() != ""));
        }
    }

    public static void main(String[] args) throws Exception {
        show("subroutine that pushes", () -> new HandMadeClasses().run(V1_4, ACC_PUBLIC, m -> {
            Label subroutine = new Label();
            m.visitJumpInsn(JSR, subroutine);
            emit(m, DUP, ARRAYLENGTH, POP, ARETURN);
            m.visitLabel(subroutine);
            m.visitVarInsn(ASTORE, 0);
            emit(m, ACONST_NULL);
            m.visitVarInsn(RET, 0);
        }));
        show("dead handler", () -> new HandMadeClasses().run(V1_4, ACC_PUBLIC, m -> {
            Label start = new Label(), handler = new Label();
            m.visitTryCatchBlock(start, handler, handler, null);
            emit(m, ACONST_NULL, ARRAYLENGTH, ACONST_NULL, ARETURN);
            m.visitLabel(start);
            emit(m, NOP);
            m.visitLabel(handler);
            emit(m, POP, POP, ACONST_NULL, ARETURN);
        }));
        Thread small = new Thread(null, () -> {
            try {
                show("nested indexes", () -> new HandMadeClasses().run(V1_8, ACC_PUBLIC, m -> {
                    emit(m, ICONST_1);
                    m.visitTypeInsn(ANEWARRAY, "[I");
                    emit(m, ICONST_1);
                    m.visitIntInsn(NEWARRAY, T_INT);
                    for (int i = 1; i < 3000; i++) emit(m, DUP);
                    emit(m, ICONST_0);
                    for (int i = 0; i < 3000; i++) emit(m, IALOAD);
                    emit(m, AALOAD, ARRAYLENGTH, ACONST_NULL, ARETURN);
                }));
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        }, "small", 512 << 10);
        small.start();
        small.join();
        show("interface that clones", () -> new HandMadeClasses().run(V1_8, INTERFACE, m -> {
            construct(m, "java/util/ArrayList");
            m.visitMethodInsn(INVOKEVIRTUAL, OBJECT, "clone", RESULT, false);
            emit(m, ARETURN);
        }));
        show("loader that throws", () -> new HandMadeClasses().run(V1_8, ACC_PUBLIC, HandMadeClasses::lambda));
        show("initializer that throws", () -> new HandMadeClasses().with(V1_8, INTERFACE, "Action", writer -> {
            writer.visitMethod(ACC_PUBLIC | ACC_ABSTRACT, "run", "()V", null, null);
            method(writer, ACC_PUBLIC, "rest", "()V", m -> emit(m, RETURN));
            method(writer, ACC_STATIC, "<clinit>", "()V", m -> { construct(m, "java/lang/ArithmeticException"); emit(m, ATHROW); });
        }).run(V1_8, ACC_PUBLIC, HandMadeClasses::lambda));
        show("classes within each other", () -> {
            Consumer<ClassWriter> circle = writer -> {
                writer.visitInnerClass("A", "B", "A", ACC_STATIC);
                writer.visitInnerClass("B", "A", "B", ACC_STATIC);
            };
            return new HandMadeClasses().with(V1_8, 0, "A", circle).with(V1_8, 0, "B", circle).loadClass("A").getCanonicalName();
        });
    }
}
