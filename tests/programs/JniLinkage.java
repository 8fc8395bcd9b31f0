// How native methods are found and called: mangling, overloads, registration, wide signatures, narrow results.
public class JniLinkage {
    static class Inner {
        static native int nested();
    }

    static class Late {
        static native int answer();
    }

    static native int under_score();
    static native int caf\u00e9();
    static native int over();
    static native int over(int[][] values);
    static native int over(String text, long number);
    static native int longNameOnly(double value);
    static native int registered(int value);
    static native int missing();
    static native int rebind(Class<?> late, int which);
    static synchronized native boolean holdsClass();
    synchronized native boolean holdsThis();

    static native String mixed(byte a, float b, short c, double d, char e, float f, int g, double h, long i, float j,
            boolean k, double l, Object m, float n, byte o, double p, short q, float r, Object s, double t, long u);

    // Each leaves its argument in the result register, so the bits above the declared type are dirty.
    static native boolean dirtyBoolean(long bits);
    static native byte dirtyByte(long bits);
    static native char dirtyChar(long bits);
    static native short dirtyShort(long bits);
    static native int dirtyInt(long bits);

    static long narrow(long bits) {
        long sum = dirtyBoolean(bits & ~0xfeL) ? 1 : 0;
        return (((sum * 31 + dirtyByte(bits)) * 31 + dirtyChar(bits)) * 31 + dirtyShort(bits)) * 31 + dirtyInt(bits);
    }

    static void attempt(String label, java.util.function.IntSupplier action) {
        try {
            System.out.println(label + " " + action.getAsInt());
        } catch (LinkageError e) {
            System.out.println(label + " " + e.getClass().getName());
        }
    }

    public static void main(String[] args) {
        attempt("before loading", JniLinkage::under_score);
        System.loadLibrary("JniLinkage");
        System.loadLibrary("JniLinkage");
        attempt("after loading", JniLinkage::under_score);
        System.out.println(caf\u00e9() + " " + Inner.nested() + " " + over() + " " + over(null) + " " + over("", 0) + " " + longNameOnly(0));
        attempt("registered", () -> registered(20));
        attempt("missing", JniLinkage::missing);
        for (int which = 0; which < 4; which++) {
            int step = which;
            attempt("rebind", () -> rebind(Late.class, step));
            attempt("late", () -> {
                int sum = 0;
                for (int i = 0; i < 50_000; i++) {
                    sum += Late.answer();
                }
                return sum;
            });
        }
        System.out.println(holdsClass() + " " + new JniLinkage().holdsThis() + " " + Thread.holdsLock(JniLinkage.class));
        for (int i = 0; i <= 30_000; i++) {
            String seen = mixed((byte) -1, 2.5f, (short) -3, 4.5, '\uff05', 6.5f, i, 8.5, -9L << 40, 10.5f,
                    true, 12.5, null, 14.5f, (byte) -15, 16.5, (short) -17, 18.5f, args, 20.5, Long.MIN_VALUE);
            if (i % 30_000 == 0) {
                System.out.println(seen);
            }
        }
        System.out.println(dirtyBoolean(0x7777777777777700L) + " " + dirtyBoolean(0x7777777777777701L) + " "
                + dirtyByte(0x1234567812345680L) + " " + (int) dirtyChar(0x123456781234ffffL) + " "
                + dirtyShort(0x1234567812348000L) + " " + (long) dirtyInt(0x1234567880000000L));
        long sum = 0;
        for (long i = 0; i < 200_000; i++) {
            sum += narrow(i * 0x9e3779b97f4a7c15L);
        }
        System.out.println(sum);
    }
}
