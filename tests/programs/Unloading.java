// A class stays loaded while any one thing leads to it, and not longer.
// flags: -Xmx64m -XX:MaxMetaspaceSize=24m
// collectors: all
// collect-every: 20000
import java.lang.invoke.*;
import java.lang.ref.*;
import java.lang.reflect.Array;
import java.util.concurrent.Callable;

public class Unloading {
    public static class Guest implements Runnable {
        static final byte[] BALLAST = new byte[20_000];
        static final String NAME = new String("guest");
        public void run() { throw new IllegalStateException(NAME); }
    }

    static class Loader extends ClassLoader {
        Class<?> define() { return defineClass(null, guest, 0, guest.length); }
    }

    interface Grip { Object on(Class<?> type) throws Throwable; }

    static byte[] guest;
    static Object held;

    static Class<?> hidden() throws Exception { return MethodHandles.lookup().defineHiddenClass(guest, true).lookupClass(); }

    static Reference<Class<?>> hold(Callable<Class<?>> definition, Grip grip) throws Throwable {
        Class<?> type = definition.call();
        held = grip.on(type);
        return new WeakReference<>(type);
    }

    static void check(String name, Grip grip) throws Throwable {
        for (boolean isHidden : new boolean[] {false, true}) {
            Reference<Class<?>> type = hold(isHidden ? Unloading::hidden : () -> new Loader().define(), grip);
            System.gc();
            boolean kept = !type.refersTo(null);
            held = null;
            for (int i = 0; i < 50 && !type.refersTo(null); i++) { System.gc(); Thread.sleep(5); }
            System.out.println(name + (isHidden ? ", hidden" : "") + ": kept " + kept + ", unloaded " + type.refersTo(null));
        }
    }

    public static void main(String[] args) throws Throwable {
        try (var in = Unloading.class.getResourceAsStream("Unloading$Guest.class")) { guest = in.readAllBytes(); }
        check("mirror", type -> type);
        check("instance", type -> type.getConstructor().newInstance());
        check("array", type -> Array.newInstance(type, 0, 0));
        check("array class", type -> type.arrayType());
        check("field", type -> type.getDeclaredField("NAME"));

        int defined = 0;
        for (; defined < 5000; defined++) (defined % 2 == 0 ? new Loader().define() : hidden()).getConstructor().newInstance();
        System.out.println(defined + " classes came and went");
    }
}
