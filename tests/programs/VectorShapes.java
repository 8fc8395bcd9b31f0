// Loops that the vectorizer takes: mixed sizes, choices, the counter as a value; at all lengths and alignments.

import java.util.Arrays;
import java.util.SplittableRandom;

public class VectorShapes {
    static final int SIZE = 1800;
    static final byte[] BYTES = new byte[SIZE], BYTES_OUT = new byte[SIZE];
    static final char[] CHARS = new char[SIZE];
    static final short[] SHORTS_OUT = new short[SIZE];
    static final int[] INTS = new int[SIZE], INTS_OUT = new int[SIZE];
    static final long[] LONGS = new long[SIZE], LONGS_OUT = new long[SIZE];
    static final float[] FLOATS = new float[SIZE], FLOATS_OUT = new float[SIZE];
    static final double[] DOUBLES = new double[SIZE], DOUBLES_OUT = new double[SIZE];

    static void narrowing(int from, int to, int k) {
        for (int i = from; i < to; i++) BYTES_OUT[i] = (byte) (((BYTES[i] & 0xff) * k + (byte) CHARS[i]) >> 3);
        for (int i = from; i < to; i++) SHORTS_OUT[i] += (short) (INTS[i] >>> k);
        for (int i = from; i < to; i++) BYTES_OUT[i] ^= BYTES[i] + k;
    }

    static void converting(int from, int to, int k) {
        for (int i = from; i < to; i++) DOUBLES_OUT[i] = INTS[i] * 0.5 + FLOATS[i] - BYTES[i];
        for (int i = from; i < to; i++) FLOATS_OUT[i] = (float) (DOUBLES[i] / 3) * CHARS[i];
        for (int i = from; i < to; i++) INTS_OUT[i] = (int) (LONGS[i] >>> k) + i;
        for (int i = from; i < to; i++) LONGS_OUT[i] = (long) INTS[i] * k + (INTS[i] & 0xffffffffL) + ((long) i << k);
    }

    static long reducing(int from, int to, int k) {
        long products = k, wide = 0;
        int least = k, mixed = 1;
        for (int i = from; i < to; i++) products += INTS[i] * CHARS[i];
        for (int i = from; i < to; i++) {
            wide -= (long) INTS[i] * BYTES[i];
            least = Math.min(least, INTS[i] ^ 3 * i);
            mixed += (short) LONGS[i];
        }
        return products * 31 + wide + least * 7L + mixed;
    }

    static long choosing(int from, int to, int k) {
        int count = 0, greatest = Integer.MIN_VALUE, unordered = 0;
        long sum = 0;
        for (int i = from; i < to; i++) if (BYTES[i] >= k) count++;
        for (int i = from; i < to; i++) if (INTS[i] > greatest) greatest = INTS[i];
        for (int i = from; i < to; i++) {
            int value = INTS[i], letter = CHARS[i];
            if (value < 0 && letter != k || letter <= 9999) sum += value;
        }
        for (int i = from; i < to; i++) if (!(DOUBLES[i] < k)) unordered += i;
        for (int i = from; i < to; i++) {
            int level = BYTES[i] * 3 + k;
            BYTES_OUT[i] += (byte) (level < 0 ? 0 : level > 255 ? 255 : level);
        }
        for (int i = from; i < to; i++) {
            float value = FLOATS[i];
            FLOATS_OUT[i] += value > 0 ? value : value == 0 ? 1 : -value / 8;
        }
        for (int i = from; i < to; i++) {
            long value = LONGS[i];
            LONGS_OUT[i] ^= value <= k ? ~value : value;
        }
        return ((count * 31L + greatest) * 31 + sum) * 31 + unordered;
    }

    static void composing(int from, int to, int k) {
        for (int i = from; i < to; i++) LONGS_OUT[i] = LONGS_OUT[i] * LONGS[i] + LONGS[i] * 0x9e3779b97f4a7c15L;
        for (int i = from; i < to; i++) INTS_OUT[i] ^= (int) (DOUBLES[i] * 4e7) + (int) FLOATS[i];
        for (int i = from; i < to; i++) INTS_OUT[i] += (int) (FLOATS[i] * 4e7f);
        for (int i = from; i < to; i++) BYTES_OUT[i] += (byte) (FLOATS[i] * k);
        for (int i = from; i < to; i++) INTS_OUT[i] += (int) (1 / Math.max(FLOATS[i], 0f)) ^ (int) (1 / Math.min(0f, FLOATS[i]));
        for (int i = from; i < to - 1; i++) FLOATS_OUT[i] = Math.min(FLOATS[i], FLOATS[i + 1]);
        for (int i = from; i < to - 7; i++) DOUBLES_OUT[i] = Math.max(DOUBLES[i + 7], -DOUBLES[i]);
    }

    /** The distance between the elements that are read and written varies with k. */
    static long descending(int from, int to, int k) {
        long sum = 0;
        int gap = k % 41;
        for (int i = to - 1; i >= from + gap; i--) INTS_OUT[i] = Math.max(INTS_OUT[i], INTS_OUT[i - gap] + k) ^ INTS[i];
        for (int i = to - 1 - gap; i > from; i--) INTS_OUT[i] += INTS_OUT[i + gap] * 3 + i;
        for (int i = to - 1; i > from; i--) BYTES_OUT[i] = (byte) (BYTES_OUT[i - 1] + BYTES[i]);
        for (int i = to - 2; i >= from; i--) SHORTS_OUT[i] += SHORTS_OUT[i + 1];
        for (int i = to - 10; i >= from; i--) LONGS_OUT[i] ^= LONGS_OUT[i + 9] + i;
        for (int i = to - 1, j = from; i >= from; i--, j++) INTS_OUT[j] -= INTS[i];
        for (int i = to - 1; i >= from; i--) sum += INTS[i] ^ i;
        return sum;
    }

    /** Not for vectors: one path skips a merge and then leaves the loop. */
    static long leaving(int from, int to, int k) {
        long sum = 0;
        for (int pass = 0; pass < 2; pass++) {
            for (int i = from; i < to; i++) {
                int value = BYTES[i];
                if (value < 0 || (value ^= k) > 5) sum += value * value;
                if (sum > 3_000_000) break;
            }
        }
        return sum;
    }

    static long outputs() {
        long hash = Arrays.hashCode(BYTES_OUT) * 3L + Arrays.hashCode(SHORTS_OUT) * 5L + Arrays.hashCode(INTS_OUT) * 7L;
        return hash + Arrays.hashCode(LONGS_OUT) * 11L + Arrays.hashCode(FLOATS_OUT) * 13L + Arrays.hashCode(DOUBLES_OUT);
    }

    public static void main(String[] args) {
        SplittableRandom random = new SplittableRandom(3);
        for (int i = 0; i < SIZE; i++) {
            LONGS[i] = random.nextLong();
            INTS[i] = random.nextInt();
            CHARS[i] = (char) random.nextInt();
            BYTES[i] = (byte) random.nextInt();
            FLOATS[i] = (float) (DOUBLES[i] = i % 50 == 0 ? Double.NaN : i % 7 == 0 ? -0.0 : random.nextDouble(-99, 99));
        }
        long hash = 0;
        for (int round = 0; round < 240; round++) {
            // Long runs make the methods hot, and short ones then try each remainder.
            int from = round % 37, to = round < 40 ? SIZE - round : from + round % 101 - 2;
            narrowing(from, to, round);
            converting(from, to, round);
            composing(from, to, round);
            hash = hash * 33 + outputs() + descending(from, to, round);
            hash += leaving(from, to, round);
            hash = hash * 31 + reducing(from, to, round) + choosing(from, to, round % 90) + (round % 8 == 7 ? outputs() : 0);
            if (round % 40 == 39) System.out.println(hash);
        }
    }
}
