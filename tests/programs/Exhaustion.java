// Each way to run out of heap ends in an OutOfMemoryError that can be caught, and the program goes on.
// flags: -Xmx24m
// collectors: all
// collect-every: 200000
import java.lang.ref.SoftReference;
import java.util.*;
import java.util.concurrent.FutureTask;

public class Exhaustion {
    static Object held;

    static void list() { while (true) held = new Object[] {held, new long[20]}; }

    static void check(String name, Runnable hog) {
        SoftReference<Object> soft = new SoftReference<>(new byte[1000]);
        try {
            hog.run();
        } catch (OutOfMemoryError error) {
            held = null;
            System.out.println(name + ": " + error.getMessage() + ", then " + new long[1 << 20].length);
        }
        if (name.equals("list")) System.out.println("soft reference cleared: " + soft.refersTo(null));
    }

    public static void main(String[] args) throws Exception {
        try {
            held = new byte[1 << 30];
        } catch (OutOfMemoryError error) {
            System.out.println("thrown in " + error.getStackTrace()[0].getMethodName());
        }
        check("list", Exhaustion::list);
        check("medium arrays", () -> { while (true) held = new Object[] {held, new byte[100_000]}; });
        check("large arrays", () -> { while (true) held = new Object[] {held, new Object[400_000]}; });
        check("longest array", () -> held = new byte[Integer.MAX_VALUE]);

        // Large arrays that die between live ones must not make a larger one fail.
        List<byte[]> scattered = new ArrayList<>();
        for (int i = 0; i < 16; i++) scattered.add(new byte[1_000_000]);
        for (int i = 0; i < 16; i++) if (i % 4 != 0) scattered.set(i, null);
        System.out.println("between the live ones: " + new byte[2_500_000].length + " " + scattered.size());
        scattered.clear();

        FutureTask<Void> task = new FutureTask<>(() -> check("another thread", Exhaustion::list), null);
        new Thread(task).start();
        task.get();
    }
}
