import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.function.Supplier;

/** For each argument, loads a class and its subclass in one new loader ("together") or in two ("apart"). */
public class SplitLoaders {
    public static class Base implements Supplier<String> {
        int field = 3;

        String name() { return "base"; }

        public String get() { return name(); }
    }

    public static class Derived extends Base {
        @Override String name() { return "derived"; }

        @Override public String toString() { return get() + field; }
    }

    static class Loader extends ClassLoader {
        final List<String> own;

        Loader(ClassLoader parent, String... own) {
            super(parent);
            this.own = List.of(own);
        }

        @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
            if (!own.contains(name)) throw new ClassNotFoundException(name);
            try (InputStream bytes = ClassLoader.getSystemResourceAsStream(name + ".class")) {
                byte[] all = bytes.readAllBytes();
                return defineClass(name, all, 0, all.length);
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }
    }

    static Object kept;

    public static void main(String[] args) throws Exception {
        String base = "SplitLoaders$Base", derived = "SplitLoaders$Derived";
        for (String arrangement : args) {
            kept = null;
            System.gc();
            ClassLoader loader = arrangement.equals("together")
                ? new Loader(null, base, derived) : new Loader(new Loader(null, base), derived);
            kept = loader.loadClass(derived).getConstructor().newInstance();
            System.out.println(((Supplier<?>) kept).get());
            try {
                System.out.println(kept.toString());
            } catch (IllegalAccessError e) {
                System.out.println(e.getClass());
            }
        }
    }
}
