// An agent, from the command line and attached later: transformation at load, retransformation and redefinition.
// collect-every: 20000
import com.sun.tools.attach.VirtualMachine;
import java.io.*;
import java.lang.annotation.*;
import java.lang.instrument.*;
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.*;
import java.util.function.*;
import java.util.jar.*;

public class JavaAgents {
    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        System.out.println("agent options " + options);
        instrumentation = given;
    }

    public static void agentmain(String options, Instrumentation given) { premain(options, given); }

    @Retention(RetentionPolicy.RUNTIME)
    @interface Label { String value(); }

    /** Baseline code copies the getter into its callers. */
    @Label("label-0")
    static final class Pair {
        int left = 1, last = 2;
        @Label("label-0") int get() { return left; }
    }

    static class Greeter {
        String first = "field one", other = "field two";
        String word() { return "word-0"; }
        static String lambda() { Supplier<String> supplier = () -> "word-0"; return supplier.get() + "!"; }
        static int ask(IntSupplier guest) { return guest.getAsInt(); }
        String around(Runnable change) { String before = word(); change.run(); return before + " word-0 " + word(); }
    }

    static class Late {
        static String word() { return "word-0"; }
    }

    /** This and the next differ in where their methods lie, and take turns at one address. */
    static class Heads implements IntSupplier {
        public int getAsInt() { return 1; }
        public int spareInt() { return -1; }
    }

    static class Tails implements IntSupplier {
        public int spareInt() { return -1; }
        public int getAsInt() { return 1; }
    }

    static int askHiddenCopy(String name) throws Exception {
        try (InputStream in = JavaAgents.class.getResourceAsStream("JavaAgents$" + name + ".class")) {
            Class<?> copy = MethodHandles.lookup().defineHiddenClass(in.readAllBytes(), true).lookupClass();
            IntSupplier guest = (IntSupplier) copy.getDeclaredConstructor().newInstance();
            int sum = 0;
            for (int i = 0; i < 150; i++) sum += Greeter.ask(guest);
            return sum;
        }
    }

    static byte[] replace(byte[] bytes, String from, String to) {
        return new String(bytes, StandardCharsets.ISO_8859_1).replace(from, to).getBytes(StandardCharsets.ISO_8859_1);
    }

    record Renamer(String target, String from, String to) implements ClassFileTransformer {
        @Override public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
            return target.equals(name) ? replace(bytes, from, to) : null;
        }
    }

    static class Copier implements ClassFileTransformer {
        @Override public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) { return bytes; }
    }

    static void retransform(Class<?> target) {
        try {
            instrumentation.retransformClasses(target);
        } catch (UnmodifiableClassException e) {
            System.out.println("unmodifiable " + target.getName());
        }
    }

    static void redefine(String from, String to) throws Exception {
        try (InputStream in = JavaAgents.class.getResourceAsStream("JavaAgents$Greeter.class")) {
            instrumentation.redefineClasses(new ClassDefinition(Greeter.class, replace(in.readAllBytes(), from, to)));
        } catch (UnsupportedOperationException | LinkageError e) {
            System.out.println("refused: " + e.getClass().getSimpleName());
        }
    }

    /** The word changes in the middle of a loop that has long been compiled. */
    static Map<String, Integer> countWhileChanging(Greeter greeter) {
        Map<String, Integer> counts = new TreeMap<>();
        for (int i = 0; i < 100_000; i++) {
            if (i == 80_000) retransform(Greeter.class);
            counts.merge(greeter.word(), 1, Integer::sum);
        }
        return counts;
    }

    static void exercise() throws Exception {
        Greeter greeter = new Greeter();
        // Whatever the VM loads in order to deal with a changed class is changed too.
        ClassFileTransformer copier = new Copier();
        instrumentation.addTransformer(copier);
        System.out.println("copied " + new BitSet() + " " + instrumentation.removeTransformer(copier));
        Renamer once = new Renamer("JavaAgents$Late", "word-0", "word-1"), again = new Renamer("JavaAgents$Late", "word-1", "word-2");
        instrumentation.addTransformer(again, true);
        instrumentation.addTransformer(once, false);
        System.out.println("at load " + Late.word());
        instrumentation.removeTransformer(again);
        retransform(Late.class);
        System.out.println("undone " + Late.word());

        Renamer renamer = new Renamer("JavaAgents$Greeter", "word-0", "word-3");
        instrumentation.addTransformer(renamer, true);
        System.out.println(countWhileChanging(greeter) + " " + Greeter.lambda() + " " + Greeter.class.getDeclaredMethod("word").invoke(greeter));
        instrumentation.removeTransformer(renamer);
        System.out.println("an old frame finishes: " + greeter.around(() -> retransform(Greeter.class)));

        redefine("word-0", "word-4");
        System.out.println("redefined " + greeter.word());
        redefine("other", "third");
        redefine("around", "behind");
        redefine("Greeter", "Waverer");
        redefine("word-0", "longer word");
        System.out.println("still " + greeter.word());
        for (int i = 0; i < 6; i++) {
            System.out.println("a new body forgets unloaded classes: " + askHiddenCopy(i < 3 ? "Heads" : "Tails"));
            System.gc();
        }

        instrumentation.addTransformer(new Renamer("java/util/Optional", "Optional.empty", "Optional.EMPTY"), true);
        retransform(Optional.class);
        retransform(Object.class);
        retransform(int[].class);
        System.out.println(Optional.empty() + " " + Arrays.asList(instrumentation.getAllLoadedClasses()).contains(Greeter.class)
            + " " + (instrumentation.getObjectSize(new long[100]) - instrumentation.getObjectSize(new long[0])));
    }

    static void changePair(boolean attaches) throws Exception {
        if (attaches) {
            VirtualMachine self = VirtualMachine.attach(String.valueOf(ProcessHandle.current().pid()));
            System.out.println("property " + self.getSystemProperties().getProperty("jdk.attach.allowAttachSelf"));
            self.loadAgent("agent.jar", "late");
            self.detach();
        }
        try (InputStream in = JavaAgents.class.getResourceAsStream("JavaAgents$Pair.class")) {
            byte[] bytes = replace(in.readAllBytes(), "label-0", "label-1");
            // The constructor writes the two fields in turn: after `iconst_2; putfield` comes the index of `last`.
            String text = new String(bytes, StandardCharsets.ISO_8859_1);
            int last = text.indexOf("\u0005\u00b5") + 2, read = text.indexOf("\u002a\u00b4") + 2;
            System.arraycopy(bytes, last, bytes, read, 2);
            instrumentation.redefineClasses(new ClassDefinition(Pair.class, bytes));
        }
    }

    static void runAgain(String... arguments) throws Exception {
        List<String> command = new ArrayList<>(List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-cp", System.getProperty("java.class.path")));
        command.addAll(List.of(arguments));
        System.out.println("status " + new ProcessBuilder(command).inheritIO().start().waitFor());
    }

    public static void main(String[] args) throws Exception {
        if (args.length == 0) {
            String manifest = "Manifest-Version: 1.0\nPremain-Class: JavaAgents\nAgent-Class: JavaAgents\nCan-Redefine-Classes: true\nCan-Retransform-Classes: true\n";
            new JarOutputStream(new FileOutputStream("agent.jar"), new Manifest(new ByteArrayInputStream(manifest.getBytes()))).close();
            runAgain("-javaagent:agent.jar=early", "JavaAgents", "run");
            runAgain("-Djdk.attach.allowAttachSelf=true", "JavaAgents", "attach");
            return;
        }
        Pair pair = new Pair();
        Method earlier = Pair.class.getDeclaredMethod("get");
        for (int i = 0; i < 1500; i++) {
            if (i == 1499) changePair(args[0].equals("attach"));
            if (pair.get() != 1) System.out.println("a running frame sees the new getter in turn " + i);
        }
        System.out.println(Pair.class.getAnnotation(Label.class).value() + " " + earlier.getAnnotation(Label.class).value() + " "
            + Pair.class.getDeclaredMethod("get").getAnnotation(Label.class).value());
        exercise();
    }
}
