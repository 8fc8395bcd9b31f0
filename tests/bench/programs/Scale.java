import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** Each job at a usual size and at ten times that. The second should cost at most ten times the first. */
public class Scale {
    interface Job {
        long run(int size) throws Exception;
    }

    static volatile Object sink;

    record Sized(int usual, Job job) {}

    static final Map<String, Sized> JOBS = new TreeMap<>(Map.of(
            "classes", new Sized(10_000, Scale::classes),
            "loaders", new Sized(10_000, Scale::loaders),
            "threads", new Sized(1_000, Scale::threads),
            "jars", new Sized(100, Scale::jars),
            "globals", new Sized(100_000, Scale::globals),
            "interned", new Sized(100_000, Scale::interned),
            "frames", new Sized(10_000, Scale::frames)));

    /** With no arguments, it starts a VM for each job and size, so that each has a peak of memory of its own. */
    public static void main(String[] args) throws Exception {
        if (args.length == 2) {
            measure(args[0], Integer.parseInt(args[1]));
            return;
        }
        for (var job : JOBS.entrySet()) {
            for (int size : new int[] {job.getValue().usual, job.getValue().usual * 10}) {
                List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java"));
                command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
                command.addAll(List.of("-cp", System.getProperty("java.class.path"), "Scale", job.getKey(), "" + size));
                if (new ProcessBuilder(command).inheritIO().start().waitFor() != 0) System.exit(1);
            }
        }
    }

    static void measure(String name, int size) throws Exception {
        System.loadLibrary("Scale");
        long start = System.nanoTime();
        System.out.println(name + " " + JOBS.get(name).job.run(size));
        System.err.printf("metric %s_%d_ms %.1f%n", name, size, (System.nanoTime() - start) / 1e6);
        String peak = Files.readString(Path.of("/proc/self/status")).replaceAll("(?s).*VmHWM:\\s*(\\d+).*", "$1");
        System.err.printf("metric %s_%d_peak_mb %.1f%n", name, size, Long.parseLong(peak) / 1024.0);
    }

    /** Garbage in proportion to the job, so that a collection which visits all of the job shows as quadratic. */
    static void makeGarbage(int kibibytes) {
        for (int i = 0; i < kibibytes; i++) sink = new byte[1008];
    }

    static byte[] emptyClass(String name) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeLong(0xCAFEBABE_0000_003DL);
        out.writeShort(5);
        int index = 1;
        for (String each : new String[] {name, "java/lang/Object"}) {
            out.writeByte(1);
            out.writeUTF(each);
            out.writeByte(7);
            out.writeShort(index);
            index += 2;
        }
        for (int value : new int[] {0x21, 2, 4, 0, 0, 0, 0}) out.writeShort(value);
        return bytes.toByteArray();
    }

    static class Definer extends ClassLoader {
        Class<?> define(String name) throws Exception {
            byte[] bytes = emptyClass(name);
            defineClass(name, bytes, 0, bytes.length);
            makeGarbage(10);
            return Class.forName(name, true, this);
        }
    }

    static long classes(int count) throws Exception {
        Definer loader = new Definer();
        long letters = 0;
        for (int i = 0; i < count; i++) letters += loader.define("C" + i).getName().length();
        return letters;
    }

    static long loaders(int count) throws Exception {
        List<Class<?>> kept = new ArrayList<>();
        for (int i = 0; i < count; i++) kept.add(new Definer().define("C"));
        return kept.stream().distinct().count();
    }

    static long threads(int count) throws Exception {
        CountDownLatch release = new CountDownLatch(1);
        List<FutureTask<Integer>> tasks = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            FutureTask<Integer> task = new FutureTask<>(() -> {
                makeGarbage(100);
                release.await();
                return 1;
            });
            tasks.add(task);
            new Thread(task).start();
        }
        release.countDown();
        long finished = 0;
        for (FutureTask<Integer> task : tasks) finished += task.get();
        return finished;
    }

    static long jars(int count) throws Exception {
        Path folder = Files.createTempDirectory("scale");
        List<Path> jars = new ArrayList<>();
        URL[] path = new URL[count];
        for (int i = 0; i < count; i++) {
            jars.add(folder.resolve(i + ".jar"));
            path[i] = jars.get(i).toUri().toURL();
            try (ZipOutputStream jar = new ZipOutputStream(Files.newOutputStream(jars.get(i)))) {
                jar.putNextEntry(new ZipEntry("J" + i + ".class"));
                jar.write(emptyClass("J" + i));
            }
        }
        try (URLClassLoader loader = new URLClassLoader(path)) {
            // The library searches the jars in order, so a fixed number of classes keeps the job linear.
            long letters = 0;
            for (int i = count - 50; i < count; i++) letters += loader.loadClass("J" + i).getName().length();
            return letters;
        } finally {
            for (Path jar : jars) Files.delete(jar);
            Files.delete(folder);
        }
    }

    static native int hold(Object[] objects);

    static long globals(int count) {
        Object[] objects = new Object[count];
        Arrays.setAll(objects, i -> new Object());
        return hold(objects);
    }

    static long interned(int count) {
        String[] strings = new String[count];
        Arrays.setAll(strings, i -> (count + " " + i).intern());
        makeGarbage(count);
        long found = 0;
        for (int i = 0; i < count; i++) found += (count + " " + i).intern() == strings[i] ? 1 : 0;
        return found;
    }

    static long frames(int depth) throws Exception {
        FutureTask<Long> task = new FutureTask<>(() -> descend(depth));
        new Thread(null, task, "deep", 256 << 20).start();
        return task.get();
    }

    static long descend(int depth) {
        int[] kept = {1};
        sink = kept;
        makeGarbage(10);
        return kept[0] + (depth == 0 ? StackWalker.getInstance().walk(frames -> frames.count()) : descend(depth - 1)) * kept[0];
    }
}
