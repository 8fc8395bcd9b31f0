// Makes a few methods hot, each of which rests on something that a later run can change.
import com.sun.tools.attach.VirtualMachine;
import java.io.FileOutputStream;
import java.lang.instrument.*;
import java.lang.invoke.*;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.function.*;
import java.util.jar.*;

public class SavedCode {
    static final boolean CHANGED = Boolean.getBoolean("changed");
    static final long SECRET = Long.getLong("secret", 0);
    static final String PASSWORD = System.getProperty("password", "none at all");
    static final int PIN = System.getProperty("size") != null ? Integer.getInteger("size") : 0;
    static final int[] SIZED = new int[Integer.getInteger("size", 7)], TABLE = new int[16];
    static final Object FIRST = new Object(), SECOND = CHANGED ? FIRST : new Object();
    static final IntUnaryOperator STEP = CHANGED ? x -> x - 1 : x -> x + 1;
    static final MethodHandle HANDLE = handle(CHANGED ? "negate" : "twice");

    static int rare = Boolean.getBoolean("late") ? 500 : -1;

    static abstract class Shape { int corners() { return 4; } }
    static class Square extends Shape {}
    static class Triangle extends Shape { int corners() { return 3; } }
    static class Late {
        static int count = 5;
        static { System.out.println("Late is initialized"); }
    }
    enum Size { SMALL, MEDIUM, LARGE }
    record Pair(int left, String right) {}

    static int twice(int x) { return 2 * x; }
    static int negate(int x) { return -x; }

    static MethodHandle handle(String name) {
        try {
            return MethodHandles.lookup().findStatic(SavedCode.class, name, MethodType.methodType(int.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static long inlined(int i) { return Library.scale(i) + 1; }
    static long layout(int i) { return new Point(i).escape().x; }
    static long hierarchy(Shape shape) { return shape.corners(); }
    static long flag(int i) { return CHANGED ? i : -i; }
    static long identity(int i) { return FIRST == SECOND ? i : 1; }
    static long constantClass(int i) { return STEP.applyAsInt(i); }
    static long secret(int i) { return i ^ SECRET; }
    static long pin(int i) { return i ^ PIN; }
    static long password(int i) { return PASSWORD.charAt(3) + PASSWORD.length(); }
    static long length(int i) { return i % SIZED.length; }
    static long initialization(int i) { return i % 50 == 49 ? Late.count : 0; }

    static long throughHandle(int i) {
        try {
            return (int) HANDLE.invokeExact(i);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    static long optional(int i) {
        try {
            return Extra.value;
        } catch (NoClassDefFoundError e) {
            return 0;
        }
    }

    /** Holds each kind of address. Its last branch, which only some runs take, needs the removed objects back. */
    static long addresses(List<Object> things, int i) {
        Pair pair = new Pair(i, "text");
        Integer box = i % 200;
        Object thing = things.get(i % things.size());
        long sum = switch (i % 6) {
            case 0 -> thing instanceof Comparable ? 1 : thing.getClass() == int[].class ? 2 : 3;
            case 1 -> ("n" + i).length();
            case 2 -> Arrays.hashCode(TABLE) + (long) (i * 2.5 % 7);
            case 3 -> TABLE[i & 15] += Size.LARGE.ordinal();
            case 4 -> Arrays.asList(new Object[] {thing, i}).indexOf(i);
            default -> thing instanceof CharSequence text ? text.length() : 0;
        };
        if (i == rare) System.out.println(pair + " " + box + " " + (box == Integer.valueOf(100)));
        return sum + pair.left() + box;
    }

    static void run(String name, IntToLongFunction work) {
        long sum = 0;
        for (int i = 0; i < 6000; i++) {
            sum = 31 * sum + work.applyAsLong(i);
            if (i == 20) System.out.println(name + " has begun");
        }
        System.out.println(name + " " + sum);
    }

    /** Two loaders give the same bytes a different library each, and are unloaded in turn. */
    static void loaders(String... libraries) throws Exception {
        for (String library : libraries) {
            URL[] path = {Path.of(library).toUri().toURL(), Path.of("main").toUri().toURL()};
            try (URLClassLoader loader = new URLClassLoader(path, null)) {
                run(library, (IntToLongFunction) loader.loadClass("Plugin").getConstructor().newInstance());
            }
            System.gc();
        }
    }

    public static void premain(String options, Instrumentation agent) throws Exception {
        agent.redefineClasses(new ClassDefinition(Library.class, Files.readAllBytes(Path.of("second/Library.class"))));
    }

    public static void agentmain(String options, Instrumentation agent) throws Exception { premain(options, agent); }

    static void attach() throws Exception {
        Manifest manifest = new Manifest();
        Map.of("Manifest-Version", "1.0", "Premain-Class", "SavedCode", "Agent-Class", "SavedCode", "Can-Redefine-Classes", "true")
            .forEach(manifest.getMainAttributes()::putValue);
        new JarOutputStream(new FileOutputStream("agent.jar"), manifest).close();
        VirtualMachine self = VirtualMachine.attach(Long.toString(ProcessHandle.current().pid()));
        self.loadAgent("agent.jar");
        self.detach();
    }

    public static void main(String[] args) throws Exception {
        Shape square = new Square(), other = CHANGED ? new Triangle() : square;
        List<Object> things = List.of("text", 1, 2L, new int[0], new StringBuilder("ab"), Size.SMALL, 'c');
        run("inlined", SavedCode::inlined);
        run("layout", SavedCode::layout);
        run("hierarchy", i -> hierarchy(i % 7 == 6 ? other : square));
        run("flag", SavedCode::flag);
        run("identity", SavedCode::identity);
        run("constantClass", SavedCode::constantClass);
        run("throughHandle", SavedCode::throughHandle);
        run("secret", SavedCode::secret);
        run("pin", SavedCode::pin);
        run("password", SavedCode::password);
        run("length", SavedCode::length);
        run("initialization", SavedCode::initialization);
        run("optional", SavedCode::optional);
        run("addresses", i -> addresses(things, i));
        if (Boolean.getBoolean("late")) {
            Shape triangle = new Triangle();
            run("hierarchy", i -> hierarchy(triangle));
        }
        if (System.getProperty("loaders") != null) loaders(System.getProperty("loaders").split(","));
        if (Boolean.getBoolean("jdk.attach.allowAttachSelf")) {
            attach();
            run("inlined", SavedCode::inlined);
        }
    }
}

class Point extends Base {
    static Point last;
    final int x;
    Point(int x) { this.x = x; }
    Point escape() { return last = this; }
}
