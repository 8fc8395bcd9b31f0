// flags: -XX:MaxMetaspaceSize=16m
import java.nio.ByteBuffer;
import java.util.TreeMap;

/** A class that cannot have its superclass, or overrides a final method, leaves nothing behind in its loader, however often it is tried. */
public class FailedDefinitions extends ClassLoader {
    static final int FILLERS = 60_000;

    public static class Parent { public final void Heir() {} }

    /** A class with a large constant pool, and the method `native void Heir()`. */
    static byte[] classFile(String superclass) {
        ByteBuffer out = ByteBuffer.allocate(5 * FILLERS + 200);
        out.putInt(0xcafebabe).putInt(61).putShort((short) (6 + FILLERS));
        out.put((byte) 1).putShort((short) 4).put("Heir".getBytes());
        out.put((byte) 7).putShort((short) 1);
        out.put((byte) 1).putShort((short) superclass.length()).put(superclass.getBytes());
        out.put((byte) 7).putShort((short) 3);
        out.put((byte) 1).putShort((short) 3).put("()V".getBytes());
        byte[] zero = {3, 0, 0, 0, 0};
        for (int i = 0; i < FILLERS; i++) System.arraycopy(zero, 0, out.array(), out.position() + 5 * i, 5);
        out.position(out.position() + 5 * FILLERS).putShort((short) 0x21).putShort((short) 2).putShort((short) 4);
        for (int word : new int[] {0, 0, 1, 0x101, 1, 5, 0, 0}) out.putShort((short) word);
        return java.util.Arrays.copyOf(out.array(), out.position());
    }

    public static void main(String[] args) {
        FailedDefinitions loader = new FailedDefinitions();
        TreeMap<String, Integer> outcomes = new TreeMap<>();
        for (String superclass : new String[] {"Missing", "java/lang/String", "FailedDefinitions$Parent"}) {
            byte[] bytes = classFile(superclass);
            for (int i = 0; i < 70; i++) {
                try {
                    loader.defineClass("Heir", bytes, 0, bytes.length);
                } catch (LinkageError error) {
                    outcomes.merge(error.getClass().getName(), 1, Integer::sum);
                }
            }
        }
        System.out.println(outcomes);
        byte[] bytes = classFile("java/lang/Object");
        System.out.println(loader.defineClass("Heir", bytes, 0, bytes.length));
    }
}
