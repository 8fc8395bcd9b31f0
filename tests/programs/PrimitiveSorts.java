// Sorting primitive arrays: all short lengths, ranges, patterns, NaN and the zeros, and while collections run.

import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.function.IntToLongFunction;

public class PrimitiveSorts {
    static final double[] SPECIAL = {Double.NaN, -0.0, 0.0, 1 / 0.0, -1 / 0.0, Double.MIN_VALUE, -Double.MIN_VALUE};

    static long sortAll(int length, IntToLongFunction pattern, int margin) {
        int[] ints = new int[length];
        long[] longs = new long[length];
        float[] floats = new float[length];
        double[] doubles = new double[length];
        for (int i = 0; i < length; i++) {
            long value = longs[i] = pattern.applyAsLong(i);
            ints[i] = (int) value;
            floats[i] = (float) (doubles[i] = value % 11 == 3 ? SPECIAL[i % SPECIAL.length] : value / 4.0);
        }
        Arrays.sort(ints, margin, length - margin);
        Arrays.sort(longs, margin, length - margin);
        Arrays.sort(floats, margin, length - margin);
        Arrays.parallelSort(doubles, margin, length - margin);
        return Arrays.hashCode(ints) + 3L * Arrays.hashCode(longs) + 5L * Arrays.hashCode(floats) + 7L * Arrays.hashCode(doubles);
    }

    public static void main(String[] args) throws Exception {
        SplittableRandom random = new SplittableRandom(1);
        IntToLongFunction[] patterns = {
            i -> random.nextLong(), i -> random.nextInt(-2, 5), i -> i - 100, i -> 100 - i, i -> i % 17, i -> Long.MAX_VALUE - i % 2
        };
        for (IntToLongFunction pattern : patterns) {
            long hash = 0;
            for (int length = 0; length < 150; length++) hash = hash * 31 + sortAll(length, pattern, length % 5 / 2);
            System.out.println(hash + " " + sortAll(9000, pattern, 0));
        }

        int[] many = random.ints(100_000).toArray(), copy = many.clone();
        Thread sorter = new Thread(() -> Arrays.sort(copy));
        sorter.start();
        System.gc();
        sorter.join();
        Arrays.parallelSort(many);
        System.out.println(Arrays.hashCode(copy) + " " + Arrays.equals(many, copy));
    }
}
