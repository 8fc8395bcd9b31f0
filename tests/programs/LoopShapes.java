// Loops that are counted in unusual ways, cut into strips or unswitched: hot first, then at the ends of their types.

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.LongSupplier;

public class LoopShapes {
    static final int[] INTS = new int[300];

    static long up(long from, long to) {
        long sum = 0;
        for (long i = from; i < to; i++) sum = sum * 3 + i;
        return sum;
    }

    /** If the counter wraps around, only the count of turns ends the loop. */
    static long upInclusive(long from, long to) {
        long sum = 0, turns = 0;
        for (long i = from; i <= to; i += 3) {
            sum = sum * 3 + i;
            if (++turns == 100) break;
        }
        return sum;
    }

    static long down(long from, long to) {
        long sum = 0, turns = 0;
        for (long i = from; i >= to; i -= 2) {
            sum = sum * 3 + i;
            if (++turns == 100) break;
        }
        return sum;
    }

    static long indexedByLong(long from, long to, long shift) {
        long sum = 0;
        for (long i = from; i < to; i++) sum += INTS[(int) (i + shift)];
        return sum;
    }

    static long checkedAsLong(int count, int first, long base, long size) {
        long sum = 0;
        for (int i = 0; i < count; i++) sum += Objects.checkIndex(base + 8L * (first + i), size);
        return sum;
    }

    static long aligned(long base, int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            long address = base + 4L * i;
            if ((address & 3) != 0) throw new IllegalArgumentException("at " + i);
            sum += address;
        }
        return sum;
    }

    static long withRoom(int from, int to) {
        long sum = 0;
        for (int i = from; i + 4 <= to; i += 4) sum += INTS[i - from] - INTS[i - from + 3];
        return sum;
    }

    static long untilEqual(int from, int to) {
        long sum = 0;
        for (int i = from; i != to; i++) sum += INTS[i - from];
        return sum;
    }

    static long remaining(int from, int to) {
        long sum = 0;
        int i = from;
        while (to - i > 1) sum += INTS[(i += 2) - from];
        return sum + i;
    }

    static long bottomTested(int from, int to) {
        long sum = 0;
        int i = from;
        do {
            sum += INTS[i - from];
        } while (++i < to);
        return sum + i;
    }

    static long switched(int mode, Object seen, int stop) {
        long sum = 0;
        int i = 0, last = -1;
        for (; i < 40; i++) {
            last = (mode & 1) == 0 ? INTS[i] : -INTS[i + 1];
            if (seen instanceof String text) sum += text.length();
            if (i == stop) return sum - last;
            if ((mode & 2) == 0) sum ^= last;
            if (last == stop) break;
        }
        return sum * i + last;
    }

    static long records(ByteBuffer buffer) {
        long sum = 0;
        while (buffer.remaining() >= 7) sum += buffer.get() + buffer.getChar() + buffer.getShort() + buffer.getShort();
        while (buffer.hasRemaining()) sum += buffer.getShort();
        return sum;
    }

    static long iterated(List<Integer> list) {
        long sum = 0;
        for (int value : list) sum = sum * 5 + value;
        return sum;
    }

    static long inStep(int from, int to, int out) {
        long sum = 0, address = 8L * out;
        for (int i = from; i < to; i++, address += 8) sum += INTS[out++] + Objects.checkIndex(address, 4000L);
        int[] small = new int[3];
        for (int i = 0; i < small.length; i++) for (int k = 5; k >= 0; k -= 2) small[i] += INTS[i + k] * to;
        for (int i = from, k = 200; i < to; i++) INTS[k++] = small[1] + i & 63;
        return sum + out + small[0] - small[2];
    }

    static long count(int to) {
        long sum = 0;
        for (int i = 0; i < to; i++) sum += i ^ INTS[i & 255];
        return sum;
    }

    static void show(LongSupplier loop) {
        try {
            System.out.println(loop.getAsLong());
        } catch (RuntimeException e) {
            System.out.println(e.getClass().getName() + " " + Objects.toString(e.getMessage(), ""));
        }
    }

    public static void main(String[] args) {
        List<Integer> list = new ArrayList<>();
        byte[] bytes = new byte[141];
        for (int i = 0; i < INTS.length; i++) list.add(INTS[i] = bytes[i % bytes.length] = (byte) (i * 37));
        long hash = 0;
        for (int i = 0; i < 2500; i++) {
            int n = 20 + i % 23;
            hash = hash * 31 + up(i, i + n) + upInclusive(-i, 2 * n - i) + down(n, -n) + indexedByLong(i, i + n, 5 - i);
            hash += checkedAsLong(n, i, 16, 1 << 20) + aligned(4 * i, n) + withRoom(i, i + 3 * n) + untilEqual(i, i + n);
            hash += remaining(i, i + 2 * n) + bottomTested(i, i + n) + switched(i, i % 3 == 0 ? "text" : list, i % 90);
            hash += records(ByteBuffer.wrap(bytes, i % 9, 72).order(ByteOrder.BIG_ENDIAN)) + count(n) + inStep(i, i + n, i % 99);
            hash += i % 8 == 0 ? iterated(list) : 0;
        }
        System.out.println(hash);

        int max = Integer.MAX_VALUE, min = Integer.MIN_VALUE;
        show(() -> up(Long.MAX_VALUE - 50, Long.MAX_VALUE));
        show(() -> up(Long.MAX_VALUE, Long.MIN_VALUE) + up(-70_000, 70_000));
        show(() -> upInclusive(Long.MAX_VALUE - 50, Long.MAX_VALUE) + upInclusive(Long.MIN_VALUE, Long.MAX_VALUE));
        show(() -> down(Long.MIN_VALUE + 51, Long.MIN_VALUE) + down(Long.MAX_VALUE, Long.MIN_VALUE) + down(3, 3));
        show(() -> indexedByLong(1L << 40, (1L << 40) + 300, 1L << 33));
        show(() -> indexedByLong(0, 301, 0));
        show(() -> checkedAsLong(30, max - 10, 0, 1L << 40));
        show(() -> checkedAsLong(30, 0, Long.MAX_VALUE - 100, Long.MAX_VALUE));
        show(() -> aligned(2, 0));
        show(() -> aligned(2, 30));
        show(() -> withRoom(max - 42, max));
        show(() -> withRoom(max - 2, min + 30));
        show(() -> untilEqual(max - 20, min + 20));
        show(() -> untilEqual(5, 4));
        show(() -> remaining(max - 20, min + 20));
        show(() -> remaining(min, 10));
        show(() -> bottomTested(max, min + 20) + bottomTested(7, 0));
        show(() -> inStep(max - 30, max, 280));
        show(() -> inStep(min, min + 30, 0));
        show(() -> switched(3, null, -1));
        show(() -> records(ByteBuffer.wrap(bytes)));
        for (int i = 0; i < 3; i++) show(() -> count(400_000));
    }
}
