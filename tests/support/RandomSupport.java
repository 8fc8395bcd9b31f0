import java.util.Arrays;

/** The classes that generated programs use, and the driver that runs the programs named on its command line. */
public class RandomSupport {
    static final int ROUNDS = 240;

    /** Stays 0 while a program is profiled and compiled; later phases take paths that compiled code has not seen. */
    static int phase;
    static long hash;

    interface Step {
        int next(int value);
    }

    static class Box implements Step {
        boolean z;
        byte b;
        char c;
        short s;
        int i;
        long l;
        float f;
        double d;
        volatile long shared;
        Box link;

        Box(int i, long l, double d) {
            this.i = i;
            this.l = l;
            this.d = d;
        }

        @Override public int next(int value) { return value + i; }
        Box self() { return this; }
    }

    static class Crate extends Box {
        Crate(int i, long l, double d) { super(i ^ 1, l, d); }
        @Override public int next(int value) { return value * 31 - i++; }
    }

    static final class Barrel extends Crate {
        Barrel(int i, long l, double d) { super(i, -l, d); }
        @Override public synchronized int next(int value) { return 1000 / (value & 15); }
        @Override Box self() { return link; }
    }

    static final class Signal extends RuntimeException {
        final int value;

        Signal(int value) {
            super(null, null, false, false);
            this.value = value;
        }
    }

    static void mix(long value) { hash = hash * 1_000_003 + value; }
    static void mix(double value) { mix(Double.doubleToLongBits(value)); }
    static void mix(boolean value) { mix(value ? 1 : 2); }
    static void mix(Throwable thrown) { mix(thrown instanceof Signal s ? s.value : thrown.getClass().getName().hashCode()); }

    static void mix(Box box) {
        if (box == null) return;
        mix(box.b + box.c + box.s + box.i + box.l + box.shared);
        mix(box.f + box.d);
        mix(box.z ^ box.link == box);
    }

    static void mix(Box[] boxes) { for (Box box : boxes) mix(box); }
    static void mix(boolean[] array) { mix(Arrays.hashCode(array)); }
    static void mix(byte[] array) { mix(Arrays.hashCode(array)); }
    static void mix(char[] array) { mix(Arrays.hashCode(array)); }
    static void mix(short[] array) { mix(Arrays.hashCode(array)); }
    static void mix(int[] array) { mix(Arrays.hashCode(array)); }
    static void mix(long[] array) { mix(Arrays.hashCode(array)); }
    static void mix(float[] array) { mix(Arrays.hashCode(array)); }
    static void mix(double[] array) { mix(Arrays.hashCode(array)); }

    public static void main(String[] programs) throws Exception {
        for (String name : programs) {
            Step program = (Step) Class.forName(name).getConstructor().newInstance();
            hash = 0;
            StringBuilder line = new StringBuilder(name);
            for (int round = 0; round < ROUNDS; round++) {
                phase = Math.max(0, round / (ROUNDS / 6) - 2);
                program.next(round);
                if ((round + 1) % (ROUNDS / 6) == 0) line.append(' ').append(Long.toHexString(hash));
            }
            System.out.println(line);
        }
    }
}
