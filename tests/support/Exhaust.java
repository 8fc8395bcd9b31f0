import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;

/** Takes more and more of what the argument names, prints the error that ends it, and shows that it can go on. */
public class Exhaust {
    static List<Object> kept = new ArrayList<>();
    static volatile boolean released;
    static volatile Object garbage;

    public static class Plugin {}

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    static void waitDeepDown(int depth) {
        if (depth > 0) waitDeepDown(depth - 1);
        while (!released) LockSupport.park();
    }

    static Thread startThread() {
        Thread thread = new Thread(() -> waitDeepDown(2000));
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static Object littleAfterMuchGarbage() {
        for (int i = 0; i < 200; i++) garbage = new byte[1000];
        return new long[100];
    }

    /** Lets a native library take all that malloc has, which the VM does not hear of. */
    static void drainMalloc() {
        try {
            while (true) kept.add(new Deflater());
        } catch (OutOfMemoryError expected) {
            return;
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] plugin;
        try (InputStream in = Exhaust.class.getResourceAsStream("Exhaust$Plugin.class")) { plugin = in.readAllBytes(); }
        int[] count = {0};
        Callable<Object> more = switch (args[0]) {
            case "heap" -> () -> new long[100];
            case "trickle" -> Exhaust::littleAfterMuchGarbage;
            case "classes" -> () -> new Loader().define(plugin);
            case "threads" -> Exhaust::startThread;
            case "buffers" -> () -> ByteBuffer.allocateDirect(100_000);
            case "strings", "malloc" -> () -> Integer.toString(count[0]++).intern();
            default -> throw new IllegalArgumentException(args[0]);
        };
        if (args[0].equals("malloc")) drainMalloc();
        try {
            while (true) kept.add(more.call());
        } catch (OutOfMemoryError error) {
            released = true;
            for (int i = 0; i < kept.size(); i++) {
                if (kept.get(i) instanceof Deflater deflater) deflater.end();
                if (kept.get(i) instanceof Thread thread) {
                    LockSupport.unpark(thread);
                    thread.join();
                }
            }
            kept = null;
            System.gc();
            System.out.println(error);
        }
        System.out.println("went on");
    }
}
