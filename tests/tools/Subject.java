// A VM for tools to look at. It takes the steps that its arguments name, says "ready", and ends with its input.
import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.tools.attach.VirtualMachine;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import javax.tools.ToolProvider;
import sun.misc.Unsafe;

public class Subject {
    static final int MIB = 1 << 20;
    static final List<Object> kept = new ArrayList<>();
    static int depth;
    static boolean fillsHeap;
    static Object[] filling;

    static {
        System.loadLibrary("Subject");
    }

    static class Base {
        byte tag = -2;
        long serial;
    }

    static class Marker extends Base {
        char letter = 'é';
        double share = 0.5;
        Marker next;
    }

    static native void leak(int count, int size);

    static native void map(int size);

    static int descend(int levels, Runnable atTheBottom) {
        if (levels > 0) return descend(levels - 1, atTheBottom) + 1;
        atTheBottom.run();
        return 0;
    }

    static void start(String name, int count, int levels) throws InterruptedException {
        CountDownLatch arrived = new CountDownLatch(count);
        Runnable stay = () -> {
            arrived.countDown();
            while (true) LockSupport.park();
        };
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(() -> descend(levels, stay), name);
            thread.setDaemon(true);
            thread.start();
        }
        arrived.await();
    }

    static void recurse(long a, long b) {
        depth++;
        recurse(b, a + b);
    }

    static void overflow() {
        try {
            depth = 0;
            recurse(0, 1);
        } catch (StackOverflowError e) {
            System.out.println("depth " + depth);
        }
    }

    static void runOn(long stackSize, Runnable body) throws InterruptedException {
        Thread thread = new Thread(null, body, "worker", stackSize);
        thread.start();
        thread.join();
    }

    static void fill(int length) {
        try {
            while (true) {
                Object[] link = new Object[length];
                link[0] = filling;
                filling = link;
            }
        } catch (OutOfMemoryError full) {
        }
    }

    static void take(String step) throws Exception {
        switch (step) {
            case "markers" -> {
                Marker[] markers = new Marker[1234];
                for (int i = 0; i < markers.length; i++) {
                    markers[i] = new Marker();
                    markers[i].serial = i;
                    markers[i].next = markers[i / 2];
                }
                long[] squares = new long[300_000];
                for (int i = 0; i < squares.length; i++) squares[i] = (long) i * i;
                kept.addAll(List.of(markers, squares));
            }
            case "javac" -> {
                Path source = Files.writeString(Path.of("Compiled.java"), "record Compiled(java.util.List<?> items) {}");
                if (ToolProvider.getSystemJavaCompiler().run(null, null, null, source.toString()) != 0) System.exit(1);
            }
            case "threads" -> start("idle", 2000, 0);
            case "deep" -> start("deep \"one\"", 1, 3000);
            case "leak" -> {
                leak(200_000, 100);
                leak(20, MIB);
                runOn(0, () -> leak(1000, 20_000));
            }
            case "map" -> map(24 * MIB);
            case "direct" -> {
                for (int i = 0; i < 16; i++) kept.add(ByteBuffer.allocateDirect(MIB));
            }
            case "lock" -> {
                ReentrantLock lock = new ReentrantLock();
                lock.lock();
                kept.add(lock);
            }
            case "overflow" -> {
                for (int round = 0; round < 20; round++) overflow();
                // The C library hands the stack of an ended thread to a later one that asks for less.
                for (int round = 0; round < 3; round++) {
                    runOn(2 * MIB, () -> {});
                    runOn(MIB, Subject::overflow);
                }
            }
            case "dump" -> {
                HotSpotDiagnosticMXBean bean = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
                bean.dumpHeap("bean.hprof", true);
                try {
                    bean.dumpHeap("bean.hprof", true);
                } catch (IOException e) {
                    System.out.println(e.getMessage());
                }
            }
            case "arm" -> {
                HotSpotDiagnosticMXBean bean = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
                bean.setVMOption("HeapDumpOnOutOfMemoryError", "true");
                bean.setVMOption("HeapDumpPath", "%p.armed");
            }
            case "list" -> VirtualMachine.list();
            case "offsets" -> {
                Field instance = Unsafe.class.getDeclaredField("theUnsafe");
                instance.setAccessible(true);
                for (Class<?> holder : List.of(Base.class, Marker.class)) {
                    for (Field field : holder.getDeclaredFields()) {
                        System.out.println(field.getName() + ((Unsafe) instance.get(null)).objectFieldOffset(field));
                    }
                }
            }
            case "fill" -> fillsHeap = true;
            case "exhaust" -> {
                List<Object> hoard = new ArrayList<>();
                while (true) hoard.add(new byte[10_000]);
            }
            default -> throw new IllegalArgumentException(step);
        }
    }

    public static void main(String[] steps) throws Exception {
        for (String step : steps) take(step);
        // With the heap full, only what was linked before can be done.
        byte[] ready = "ready\n".getBytes();
        FileOutputStream out = new FileOutputStream(FileDescriptor.out);
        FileInputStream in = new FileInputStream(FileDescriptor.in);
        in.read(ready, 0, 0);
        out.write(ready, 0, 0);
        for (int length = 1 << 16; fillsHeap && length > 0; length /= 4) fill(length);
        for (int round = 0; fillsHeap && round < 5; round++) fill(1);
        out.write(ready, 0, ready.length);
        while (in.read(ready, 0, 1) >= 0) {}
        filling = null;
    }
}
