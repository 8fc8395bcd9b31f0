// Optimized frames that fault, throw or lose an assumption while they hold values of every kind.
// flags: -Xbatch
// collect-every: 20000
import java.io.RandomAccessFile;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicReferenceArray;

public class OptimizedFrames {
    static final int WARM = 12_000;

    static class Shape {
        double area() { return 1.5; }
    }

    static final class Pair {
        long wide;
        Pair other;
        float narrow;
    }

    static Shape shape = new Shape();

    /** Loading the subclass breaks an assumption of the callers, which are waiting for a result. */
    static double grow(int depth, int i) {
        if (depth > 0) return grow(depth - 1, i) + shape.area();
        if (i == WARM) shape = new Shape() {
            double area() { return -7; }
        };
        return 0.25;
    }

    static String lazy(byte a, long b, float c, double d, String e, char f, long g, int i) {
        Pair first = new Pair(), second = new Pair();
        first.other = second;
        second.other = first;
        second.wide = b * g;
        first.narrow = c * a;
        synchronized (first) {
            d += grow(3, i) + shape.area();
            if (i < WARM) return e;
            return e + f + d + " " + first.other.wide + " " + second.other.narrow + " " + Thread.holdsLock(first);
        }
    }

    /** More live values than registers, when a null check traps. */
    static long crowded(int[] values, Pair pair, double scale) {
        int a = values[0], b = values[1] * a, c = values[2] ^ b, d = values[3] - c, e = a + d, f = b * e, g = c ^ f, h = d + g;
        long j = (long) a * h, k = j ^ b, l = k * c, m = l + d, n = m ^ e, o = n * f;
        double x = scale * g, y = x / 3;
        try {
            o += pair.wide;
        } catch (NullPointerException expected) {
            o = -o;
        }
        return a + b + c + d + e + f + g + h + j + k + l + m + n + o + (long) (x + y);
    }

    static long conversions(double d, float f, long divisor) {
        return (int) d + 3 * (long) d + 5 * (int) f + 7 * (long) f + Long.MIN_VALUE / divisor + Integer.MIN_VALUE % (int) divisor
            + Double.doubleToLongBits(Math.min(d, f)) + 11 * Float.floatToIntBits(Math.max((float) d, f)) + (d == f ? 13 : 0) + (d < f ? 17 : 0);
    }

    static void copy(Object[] from, Object[] to, byte[] bytes, int at) {
        System.arraycopy(bytes, at, bytes, at + 2, 11);
        System.arraycopy(from, 0, to, 0, from.length);
    }

    static int read(MappedByteBuffer buffer, int at) { return buffer.getInt(at); }

    static void truncatedFile() throws Exception {
        Path path = Files.createTempFile("optimized", ".bin");
        try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "rw")) {
            MappedByteBuffer buffer = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 1 << 16);
            int sum = 0;
            for (int i = 0; i < WARM; i++) sum += read(buffer, i);
            file.setLength(0);
            // HotSpot reports the fault a little later.
            for (int i = 0; i < 1000; i++) {
                sum += read(buffer, 1 << 15);
                Thread.yield();
            }
            System.out.println("no fault " + sum);
        } catch (InternalError expected) {
            System.out.println("fault");
        } finally {
            Files.delete(path);
        }
    }

    public static void main(String[] args) throws Exception {
        double[] edges = {0, -0.0, 1e30, -1e30, Double.NaN, -2147483648.5, 2.5};
        AtomicReferenceArray<Object> cells = new AtomicReferenceArray<>(4);
        Object[] from = {"a", null, "b"}, to = new String[3];
        byte[] bytes = "abcdefghijklmnopqrstuvwxyz".getBytes();
        long hash = 0;
        String text = null;
        for (int i = 0; i <= WARM; i++) {
            text = lazy((byte) i, 1L << 40 | i, 0.5f, i, "lazy ", 'x', -3, i);
            hash = hash * 31 + crowded(new int[] {i, 3, 5, 7}, i < WARM ? new Pair() : null, 0.1);
            hash = hash * 31 + conversions(edges[i % 7], (float) edges[i / 7 % 7], i % 5 == 0 ? -1 : i);
            hash += cells.compareAndSet(i & 3, i % 3 == 0 ? null : "x", "x") ? 1 : cells.getAndSet(i & 3, null) == null ? 2 : 3;
            bytes[i % 26] = (byte) i;
            copy(from, to, bytes, i % 14);
        }
        for (int at : new int[] {-1, 14, 0}) {
            try {
                copy(new Object[] {"c", 1, "d"}, to, bytes, at);
            } catch (IndexOutOfBoundsException | ArrayStoreException e) {
                System.out.println(e.getClass().getName() + " " + to[0] + to[1] + to[2] + " " + java.util.Arrays.hashCode(bytes));
            }
        }
        System.out.println(text + " " + hash);
        truncatedFile();
    }
}
