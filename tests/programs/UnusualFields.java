// Fields that javac never makes: a static final one that an old class sets again, and one beyond 64 KB of others.
// jars: asm.jar
// collect-every: 20000
import static org.objectweb.asm.Opcodes.*;

import java.util.function.*;
import org.objectweb.asm.*;

public class UnusualFields extends ClassLoader {
    /** Its applyAsInt stores an argument other than 0 in the field, and returns the field. */
    static IntUnaryOperator holder(int access, int padding) throws Exception {
        ClassWriter w = new ClassWriter(ClassWriter.COMPUTE_FRAMES);
        w.visit(V1_8, ACC_PUBLIC, "T", null, "java/lang/Object", new String[] {"java/util/function/IntUnaryOperator"});
        for (int i = 0; i < padding; i++) w.visitField(access, "p" + i, "J", null, null);
        w.visitField(access, "f", "I", null, null);
        boolean isStatic = (access & ACC_STATIC) != 0;

        MethodVisitor m = w.visitMethod(ACC_PUBLIC, "<init>", "()V", null, null);
        m.visitVarInsn(ALOAD, 0);
        m.visitMethodInsn(INVOKESPECIAL, "java/lang/Object", "<init>", "()V", false);
        m.visitInsn(RETURN);
        m.visitMaxs(0, 0);

        m = w.visitMethod(ACC_PUBLIC, "applyAsInt", "(I)I", null, null);
        Label read = new Label();
        m.visitVarInsn(ILOAD, 1);
        m.visitJumpInsn(IFEQ, read);
        if (!isStatic) m.visitVarInsn(ALOAD, 0);
        m.visitVarInsn(ILOAD, 1);
        m.visitFieldInsn(isStatic ? PUTSTATIC : PUTFIELD, "T", "f", "I");
        m.visitLabel(read);
        if (!isStatic) m.visitVarInsn(ALOAD, 0);
        m.visitFieldInsn(isStatic ? GETSTATIC : GETFIELD, "T", "f", "I");
        m.visitInsn(IRETURN);
        m.visitMaxs(0, 0);

        byte[] bytes = w.toByteArray();
        return (IntUnaryOperator) new UnusualFields().defineClass("T", bytes, 0, bytes.length).getConstructor().newInstance();
    }

    static void check(String name, IntUnaryOperator field) {
        long sum = 0;
        for (int i = 0; i < 100_000; i++) sum += field.applyAsInt(i % 25_000 == 24_999 ? i : 0);
        System.out.println(name + ": " + sum);
    }

    public static void main(String[] args) throws Exception {
        check("static final", holder(ACC_STATIC | ACC_FINAL, 0));
        check("far static", holder(ACC_STATIC, 9000));
        check("far instance", holder(0, 9000));
    }
}
