// A native agent beside classes that come and go, and its view of all stacks and of a monitor that JNI has entered.
// collect-every: 20000
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.nio.file.Path;
import java.util.*;

public class AgentAndClasses {
    static volatile boolean isInitialized;
    static Thread rival;

    static class Awaited {
        static { isInitialized = true; }
    }

    public static class Passing {
        public static void method() {}
    }

    static class OneClassLoader extends ClassLoader {
        Class<?> define(String name) throws Exception {
            try (InputStream in = AgentAndClasses.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = in.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            }
        }
    }

    static native void remember(Class<?> passing);
    static native String nameOfRemembered();
    static native String lockAndList(Object lock);
    static native String topOfAllStacks();

    /** The agent calls this while it hears that Awaited is prepared. */
    static void whilePreparing() throws Exception {
        rival = new Thread(() -> new Awaited());
        rival.start();
        rival.join(100);
        System.out.println("initialized while the agent hears of it: " + isInitialized);
    }

    static WeakReference<Class<?>> loadAndRemember() throws Exception {
        Class<?> passing = new OneClassLoader().define("AgentAndClasses$Passing");
        remember(passing);
        System.out.println("loaded: " + nameOfRemembered());
        return new WeakReference<>(passing);
    }

    static int runWithAgent() throws Exception {
        List<String> command = new ArrayList<>(List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.add("-agentpath:" + Path.of(System.getProperty("java.library.path"), "libAgentAndClasses.so").toAbsolutePath());
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), "AgentAndClasses", "watched"));
        return new ProcessBuilder(command).inheritIO().start().waitFor();
    }

    public static void main(String[] args) throws Exception {
        if (args.length == 0) System.exit(runWithAgent());
        new Awaited();
        rival.join();
        // A later class may lie where an earlier one did.
        for (int round = 0; round < 3; round++) {
            WeakReference<Class<?>> passing = loadAndRemember();
            do System.gc(); while (passing.get() != null);
            System.out.println("unloaded: " + nameOfRemembered());
        }
        System.out.println(lockAndList(new Object()));
        System.out.println(topOfAllStacks());
    }
}
