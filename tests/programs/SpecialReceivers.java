// invokespecial in an interface must refuse a receiver that the verifier has let pass for that interface.
// jars: asm.jar
import static org.objectweb.asm.Opcodes.*;

import java.lang.reflect.*;
import java.util.*;
import org.objectweb.asm.*;

public class SpecialReceivers extends ClassLoader {
    public interface Base { default String name() { return "base"; } }

    public static void main(String[] args) throws Exception {
        ClassWriter w = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        String base = "SpecialReceivers$Base";
        w.visit(V17, ACC_PUBLIC | ACC_INTERFACE | ACC_ABSTRACT, "Sub", null, "java/lang/Object", new String[] {base});
        MethodVisitor m = w.visitMethod(ACC_PUBLIC | ACC_STATIC, "call", "(Ljava/lang/Object;)Ljava/lang/String;", null, null);
        m.visitVarInsn(ALOAD, 0);
        m.visitMethodInsn(INVOKESPECIAL, base, "name", "()Ljava/lang/String;", true);
        m.visitInsn(ARETURN);
        m.visitMaxs(0, 0);
        byte[] bytes = w.toByteArray();
        Class<?> sub = new SpecialReceivers().defineClass("Sub", bytes, 0, bytes.length);
        Object proper = Proxy.newProxyInstance(sub.getClassLoader(), new Class<?>[] {sub}, (p, method, a) -> "overridden");
        Object[] receivers = {proper, proper, new Base() {}, null};
        Method call = sub.getMethod("call", Object.class);
        Map<String, Integer> outcomes = new TreeMap<>();
        for (int i = 0; i < 2000; i++) {
            try {
                outcomes.merge((String) call.invoke(null, receivers[i % 4]), 1, Integer::sum);
            } catch (InvocationTargetException e) {
                outcomes.merge(e.getCause().getClass().getSimpleName(), 1, Integer::sum);
            }
        }
        System.out.println(outcomes);
    }
}
