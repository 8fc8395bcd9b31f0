// Runs the function of Misuse.c that each argument names.
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;

public class Misuse {
    public static class Plugin {
        public static int answer() { return 42; }
    }

    long wide;
    boolean flag;
    String text = "text";
    static int shared;

    static int twice(int value) { return 2 * value; }
    static void accept(CharSequence[] texts) { }
    static void fail() { throw new ArithmeticException("from Java"); }
    static void collect() { System.gc(); }
    int size() { return 3; }

    /** Looks the function up by its name, and calls it with the other arguments. */
    native String run(String name, int[] numbers, String word, Class<?> plugin);
    static native void in_cxx();

    static Class<?> plugin() throws Exception {
        URL classes = Misuse.class.getProtectionDomain().getCodeSource().getLocation();
        return new URLClassLoader(new URL[] {classes}, null).loadClass("Misuse$Plugin");
    }

    static WeakReference<Class<?>> step(String name) throws Exception {
        Class<?> plugin = name.contains("plugin") ? plugin() : null;
        new Misuse().run(name, new int[8], "word", plugin);
        return new WeakReference<>(plugin);
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("Misuse");
        for (String argument : args) {
            String[] parts = argument.split("\\*");
            try {
                for (int i = parts.length == 1 ? 1 : Integer.parseInt(parts[1]); i > 0; i--) {
                    if (parts[0].equals("unlinked")) {
                        in_cxx();
                    }
                    WeakReference<Class<?>> plugin = step(parts[0]);
                    while (plugin.get() != null) {
                        System.gc();
                    }
                }
            } catch (Error e) {
                System.out.println("caught " + e);
            }
        }
        System.out.println("finished");
    }
}
