// All that the collector has to cope with at once: short-lived threads, dying classes, JNI critical sections, weak
// tables, and a cache whose entries die at every age. Each entry can say whether it is intact.
// With a number of seconds as its argument it runs that long, on a quarter of a processor, and reports resident
// memory on standard error.
// flags: -Xmx96m
// collectors: all
// collect-every: 20000
import java.lang.invoke.MethodHandles;
import java.lang.ref.*;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.function.IntUnaryOperator;

public class Soak {
    static final int THREADS = 4, STEPS = 6000, ROUNDS = 4;
    static final AtomicReferenceArray<Entry> CACHE = new AtomicReferenceArray<>(20_000);
    static byte[] plugin;

    static native void increment(int[] array);

    public static class Plugin implements IntUnaryOperator {
        static final int[] TABLE = new int[1000];
        public int applyAsInt(int i) { return TABLE[i % TABLE.length] += i; }
    }

    static class Loader extends ClassLoader {
        Class<?> define() { return defineClass(null, plugin, 0, plugin.length); }
    }

    static final class Entry {
        final int key;
        final String name;
        final int[] payload;
        final Reference<int[]> weak;
        /** Moves between entries, so that the marker sees its only reference disappear. */
        final AtomicReference<int[]> token;

        Entry(int key, int length) {
            this.key = key;
            name = key % 8 == 0 ? ("entry " + key).intern() : null;
            payload = filled(key, length);
            weak = new WeakReference<>(payload);
            token = new AtomicReference<>(filled(length, 3));
        }

        synchronized void check() {
            require(payload[0] == key && isIntact(payload) && weak.get() == payload, "payload");
            require(name == null || name == ("entry " + key).intern(), "interned name");
            int[] held = token.get();
            require(held == null || isIntact(held), "token");
        }
    }

    static int[] filled(int first, int length) {
        int[] array = new int[length];
        for (int i = 0; i < length; i++) array[i] = first + i;
        return array;
    }

    static boolean isIntact(int[] array) {
        for (int i = 0; i < array.length; i += 1 + i / 4) if (array[i] != array[0] + i) return false;
        return true;
    }

    static void require(boolean holds, String what) {
        if (!holds) throw new AssertionError("damaged: " + what);
    }

    static long work(int seed) throws Exception {
        SplittableRandom random = new SplittableRandom(seed);
        long sum = 0;
        for (int step = 0; step < STEPS; step++) {
            int length = step % 3000 == 0 ? 100_000 : 1 + random.nextInt(300);
            Entry fresh = new Entry(random.nextInt(1 << 24), length);
            Entry old = CACHE.getAndSet(random.nextInt(step % 2 == 0 ? 500 : CACHE.length()), fresh);
            Entry other = CACHE.get(random.nextInt(CACHE.length()));
            if (old != null) old.check();
            if (other != null) {
                other.check();
                fresh.token.set(other.token.getAndSet(fresh.token.get()));
            }
            if (step % 200 == 0) {
                int[] pinned = filled(step, 2000);
                increment(pinned);
                require(pinned[0] == step + 1 && isIntact(pinned), "critical array");
                Class<?> type = step % 400 == 0
                    ? new Loader().define() : MethodHandles.lookup().defineHiddenClass(plugin, true).lookupClass();
                IntUnaryOperator operator = (IntUnaryOperator) type.getConstructor().newInstance();
                for (int i = 0; i < 1500; i++) sum += operator.applyAsInt(i);
            }
            sum = sum * 31 + fresh.payload[length - 1];
        }
        return sum;
    }

    static long round(int number) throws Exception {
        List<FutureTask<Long>> tasks = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            int seed = number * THREADS + i;
            tasks.add(new FutureTask<>(() -> work(seed)));
            new Thread(tasks.get(i)).start();
        }
        long sum = 0;
        for (FutureTask<Long> task : tasks) sum += task.get();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("Soak");
        try (var in = Soak.class.getResourceAsStream("Soak$Plugin.class")) { plugin = in.readAllBytes(); }
        long[] sums = new long[ROUNDS];
        for (int i = 0; i < ROUNDS; i++) System.out.println("round " + i + ": " + (sums[i] = round(i)));
        if (args.length == 0) return;

        long start = System.nanoTime(), seconds = Long.parseLong(args[0]), reports = 0;
        for (int i = 0; reports < 20; i++) {
            require(round(i % ROUNDS) == sums[i % ROUNDS], "checksum");
            Duration used = ProcessHandle.current().info().totalCpuDuration().orElseThrow();
            Thread.sleep(Math.max(0, 4 * used.toMillis() - (System.nanoTime() - start) / 1_000_000));
            if (System.nanoTime() - start < seconds * 50_000_000 * (reports + 1)) continue;
            reports++;
            for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
                if (line.startsWith("VmRSS")) System.err.println(i + " rounds, " + line);
            }
        }
    }
}
