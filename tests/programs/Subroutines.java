// Collections inside jsr subroutines, where a local holds a reference for one caller and an int for another.
// jars: asm.jar
import static org.objectweb.asm.Opcodes.*;

import org.objectweb.asm.*;

public class Subroutines extends ClassLoader {
    static Object garbage;

    public static void churn() { for (int i = 0; i < 50; i++) garbage = new int[20]; }

    /** Calls the subroutine with a fresh object in the local, then with an int there, and appends each to local 0. */
    static void callTwice(MethodVisitor m, Label subroutine, int local) {
        m.visitLdcInsn(1000 + local);
        m.visitMethodInsn(INVOKESTATIC, "java/lang/String", "valueOf", "(I)Ljava/lang/String;", false);
        m.visitVarInsn(ASTORE, local);
        m.visitJumpInsn(JSR, subroutine);
        append(m, ALOAD, local, "Ljava/lang/String;");
        m.visitLdcInsn(0x7654321);
        m.visitVarInsn(ISTORE, local);
        m.visitJumpInsn(JSR, subroutine);
        append(m, ILOAD, local, "I");
    }

    static void append(MethodVisitor m, int load, int local, String type) {
        m.visitVarInsn(ALOAD, 0);
        m.visitVarInsn(load, local);
        m.visitMethodInsn(INVOKEVIRTUAL, "java/lang/StringBuilder", "append", "(" + type + ")Ljava/lang/StringBuilder;", false);
        m.visitInsn(POP);
    }

    public static void main(String[] args) throws Exception {
        ClassWriter w = new ClassWriter(0);
        w.visit(V1_4, ACC_PUBLIC, "Old", null, "java/lang/Object", null);
        MethodVisitor m = w.visitMethod(ACC_PUBLIC | ACC_STATIC, "run", "(Ljava/lang/StringBuilder;)V", null, null);
        Label outer = new Label(), inner = new Label();
        callTwice(m, outer, 1);
        m.visitInsn(RETURN);
        m.visitLabel(outer);
        m.visitVarInsn(ASTORE, 2);
        callTwice(m, inner, 3);
        m.visitVarInsn(RET, 2);
        m.visitLabel(inner);
        m.visitMethodInsn(INVOKESTATIC, "Subroutines", "churn", "()V", false);
        m.visitVarInsn(ASTORE, 4);
        m.visitMethodInsn(INVOKESTATIC, "Subroutines", "churn", "()V", false);
        m.visitVarInsn(RET, 4);
        m.visitMaxs(3, 5);
        byte[] bytes = w.toByteArray();
        var run = new Subroutines().defineClass("Old", bytes, 0, bytes.length).getMethod("run", StringBuilder.class);
        var results = new java.util.TreeSet<String>();
        for (int i = 0; i < 300; i++) {
            StringBuilder text = new StringBuilder();
            run.invoke(null, text);
            results.add(text.toString());
        }
        System.out.println(results);
    }
}
