// Integer array loops: a sieve, dynamic programming, and vectorizable maps and reductions.

import java.util.Arrays;
import java.util.SplittableRandom;

public class IntLoops {
    static long sieve(int round, int n) {
        long sum = 0;
        for (int pass = 0; pass < n; pass++) {
            boolean[] composite = new boolean[300_000 + round * 100 + pass];
            for (int i = 2; i < composite.length; i++) {
                if (composite[i]) continue;
                sum += i;
                for (int j = 2 * i; j < composite.length; j += i) composite[j] = true;
            }
        }
        return sum;
    }

    static long commonSubsequence(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        int[][] table = new int[401][401];
        long hash = 0;
        for (int pass = 0; pass < n; pass++) {
            int[] a = random.ints(400, 0, 4).toArray(), b = random.ints(400, 0, 4).toArray();
            for (int i = 1; i <= a.length; i++) {
                for (int j = 1; j <= b.length; j++) {
                    table[i][j] = a[i - 1] == b[j - 1] ? table[i - 1][j - 1] + 1 : Math.max(table[i - 1][j], table[i][j - 1]);
                }
            }
            hash = mix(hash, table[400][400]);
        }
        return hash;
    }

    static void scaleAndAdd(int[] to, int[] from, int factor) {
        for (int i = 0; i < to.length; i++) to[i] = (to[i] >>> 3 ^ from[i]) * factor + from[i];
    }

    static long map(int round, int n) {
        int[] from = new SplittableRandom(round).ints(4001).toArray(), to = new int[from.length];
        long hash = 0;
        for (int pass = 0; pass < n; pass++) {
            scaleAndAdd(to, from, 2 * pass + 1);
            hash = mix(hash, to[pass % to.length]);
        }
        return mix(hash, Arrays.hashCode(to));
    }

    static int dot(int[] a, int[] b) {
        int sum = 0;
        for (int i = 0; i < a.length; i++) sum += a[i] * b[i];
        return sum;
    }

    static int largest(int[] values) {
        int max = Integer.MIN_VALUE;
        for (int value : values) max = Math.max(max, value);
        return max;
    }

    static long reduce(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        int[] a = random.ints(3000).toArray(), b = random.ints(3000).toArray();
        long hash = 0;
        for (int pass = 0; pass < n; pass++) {
            a[pass % a.length] = random.nextInt();
            hash = mix(hash, dot(a, b) + largest(a));
        }
        return hash;
    }

    static void mask(byte[] data, byte[] key, int offset) {
        for (int i = 0; i < data.length; i++) data[i] = (byte) ((data[i] ^ key[i]) + offset);
    }

    static long bytes(int round, int n) {
        byte[] data = new byte[10_000], key = new byte[data.length];
        new SplittableRandom(round).nextBytes(key);
        for (int pass = 0; pass < n; pass++) mask(data, key, data[pass % data.length] + pass);
        return Arrays.hashCode(data);
    }

    public static void main(String[] args) throws Throwable {
        measure("sieve", 29, IntLoops::sieve);
        measure("common_subsequence", 120, IntLoops::commonSubsequence);
        measure("int_map", 62_000, IntLoops::map);
        measure("int_reduce", 10_000, IntLoops::reduce);
        measure("byte_map", 150_000, IntLoops::bytes);
    }

    private static final int ROUNDS = 10;

    interface Work {
        long run(int round, int n) throws Throwable;
    }

    static long mix(long hash, long value) {
        return hash * 1_000_003 + value;
    }

    /** Prints the checksum of all rounds, and the median time of the last half of them. */
    static void measure(String name, int n, Work work) throws Throwable {
        double[] millis = new double[ROUNDS];
        long checksum = 0;
        for (int round = 0; round < ROUNDS; round++) {
            long start = System.nanoTime();
            checksum = mix(checksum, work.run(round, n));
            millis[round] = (System.nanoTime() - start) / 1e6;
        }
        Arrays.sort(millis, ROUNDS / 2, ROUNDS);
        System.out.println(name + " " + checksum);
        System.err.println("metric " + name + " " + millis[ROUNDS * 3 / 4]);
    }
}
