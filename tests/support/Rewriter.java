import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;

/** Prints a text of one of its own classes, and one of a JDK class. As an agent, it changes both. */
public class Rewriter implements ClassFileTransformer {
    static class Own {
        static String text() { return "old text"; }
    }

    public static void premain(String options, Instrumentation instrumentation) {
        instrumentation.addTransformer(new Rewriter());
    }

    @Override public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        String text = new String(bytes, StandardCharsets.ISO_8859_1);
        String changed = switch (name) {
            case "Rewriter$Own" -> text.replace("old text", "new text");
            case "java/util/OptionalLong" -> text.replace("OptionalLong.empty", "OptionalLong.other");
            default -> null;
        };
        return changed == null ? null : changed.getBytes(StandardCharsets.ISO_8859_1);
    }

    public static void main(String[] args) {
        System.out.println(Own.text());
        System.out.println(java.util.OptionalLong.empty().toString().endsWith("empty") ? "old text" : "new text");
    }
}
