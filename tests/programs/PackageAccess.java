// A security manager keeps classes of any loader from naming a restricted package.
// jdk: 17-21
// flags: -Djava.security.manager=allow
import java.net.*;
import java.util.concurrent.Callable;

@SuppressWarnings("removal")
public class PackageAccess {
    public static class Guest implements Runnable {
        static class Heir implements sun.misc.SignalHandler { public void handle(sun.misc.Signal signal) {} }

        static void attempt(String what, Callable<Object> action) {
            try {
                System.out.println(what + ": " + action.call());
            } catch (Exception e) {
                System.out.println(what + ": " + e);
            }
        }

        static class Later { static Object name() { return sun.reflect.ReflectionFactory.class; } }

        final Object early = sun.reflect.ReflectionFactory.class;

        public void run() {
            attempt("named before", Later::name);
            attempt("constant", () -> sun.misc.Unsafe.class);
            attempt("instance", () -> new sun.misc.Signal("INT"));
            attempt("by name", () -> Class.forName("sun.misc.Signal"));
            attempt("supertype", () -> Heir.class);
            attempt("allowed", () -> java.util.BitSet.class);
        }
    }

    public static void main(String[] args) throws Exception {
        URL[] path = {PackageAccess.class.getProtectionDomain().getCodeSource().getLocation()};
        Runnable guest = (Runnable) new URLClassLoader(path, null).loadClass("PackageAccess$Guest").getConstructor().newInstance();
        System.setSecurityManager(new SecurityManager());
        guest.run();
    }
}
