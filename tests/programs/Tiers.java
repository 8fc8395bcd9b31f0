// What the interpreter and baseline code do differently: each case runs cold, then hot, then on a path that is new.
import java.lang.ref.WeakReference;
import java.util.*;
import java.util.function.*;

public class Tiers {
    static final int WARM = 1500;

    interface Shape { int sides(); default int twice() { return 2 * sides(); } }
    static class Base implements Shape {
        int sides; byte small = -3; char letter = '\uffee'; long wide = 1L << 40; volatile long shared; Object link;
        Base(int sides) { this.sides = sides; }
        public int sides() { return sides; }
        final byte small() { return small; }
        final char letter() { return letter; }
        final long wide() { return wide; }
        final void nothing(long ignored, Object too) { }
    }
    static class Three extends Base { Three() { super(3); } }
    static class Four extends Base { Four() { super(0); } public int sides() { return 4; } }
    static class Five extends Four { public int twice() { return 10; } }
    static final class Round implements Shape { public int sides() { return 0; } }
    static class Late { static long value = announce("Late"); static int add(int n) { return n + 1; } }
    static class Unused { static { announce("Unused"); } }
    static class Counting {
        static int total;
        static { for (int i = 0; i < WARM; i++) add(i); }
        static void add(int n) { total += n; }
    }

    static long announce(String name) { System.out.println("initializing " + name); return 7; }

    static void check(String name, IntFunction<Object> body) {
        long hash = 0;
        for (int i = 0; i < WARM; i++) hash = 31 * hash + outcome(body, i).hashCode();
        System.out.println(name + ": " + hash + ", then " + outcome(body, -1) + ", " + outcome(body, -2));
    }

    static String outcome(IntFunction<Object> body, int n) {
        try {
            return String.valueOf(body.apply(n));
        } catch (RuntimeException e) {
            return e.getClass().getSimpleName();
        }
    }

    static long many(int a, long b, double c, Object d, float e, int f, long g, String h, int i) {
        return a + 3 * b + (long) (5 * c) + d.hashCode() + (long) (7 * e) + 11L * f + 13 * g + h.length() + 17L * i;
    }

    static synchronized boolean locked(int n, long b, long c, long d) { return (n + b + c + d & 1) == 0; }
    static int ordered(int a, int b, int c, int d, int e, int f) { return ((((a * 7 + b) * 7 + c) * 7 + d) * 7 + e) * 7 + f; }

    static int switches(int n) {
        int sparse = switch (n * 1000) {
            case -1000 -> 1; case 0 -> 2; case 3000 -> 3; case 8000 -> 4; case 9000 -> 5; case 70000 -> 6; default -> 7;
        };
        return 10 * sparse + switch (n % 9) { case -1 -> 1; case 0 -> 2; case 1 -> 3; case 2, 4 -> 4; case 5 -> 5; default -> 6; };
    }

    /** Leaves the interpreter in a loop, with operands of both widths waiting on the stack. */
    static long loopUnderOperands(long first, String second) {
        return many(1, first, 2.5, second, 1f, switch (second) {
            case "" -> 0;
            default -> { int sum = 0; for (int i = 0; i < 50_000; i++) sum += new int[i & 3].length; yield sum; }
        }, 4, second, 5);
    }

    /** The same while it holds locks, which an exception then releases. */
    static synchronized int loopUnderLocks(Object lock, int[] values) {
        int sum = 0;
        synchronized (lock) { for (int i = 0; ; i++) sum += values[i >> 14]; }
    }

    public static void main(String[] args) {
        Shape[] shapes = {new Three(), new Four(), new Five(), new Round(), () -> 9};
        Base base = new Base(6);
        check("stack arguments", n -> many(n, -n, n / 4.0, n < 0 ? null : "d", n, -1, Long.MIN_VALUE + n, "h", ~n));
        check("registers in a cycle", n -> ordered(n + 1, n + 2, n + 3, n + 4, n + 5, n + 6) - ordered(-n, n, -n, n, n * n, 0));
        check("local changed under its operand", n -> n + n++ * (n = 3) - --n + (n += n));
        check("deep expression", n -> n * (n + 1 ^ (n + 2) * (n + 3 - (n + 4) * (n + 5 | (n + 6) / (n + 7 - (n + 8 << (n + 9) % (n + 2)))))));
        check("synchronized", n -> locked(n, 1, 2, 3));
        check("interface cache", n -> shapes[n < 0 ? 5 + n : n % (1 + n / 400)].twice());
        check("virtual cache", n -> (n == -1 ? null : (Base) shapes[n < 0 ? 3 : n % 3]).sides());
        check("type tests", n -> shapes[Math.abs(n) % 5] instanceof Four ? 1 : shapes[Math.abs(n) % 5] instanceof Round ? 2 : 3);
        check("tests of null", n -> { Object none = null; return (Unused) none == null && !(none instanceof Unused); });
        check("getters", n -> { Base b = n == -1 ? null : base; return b.small() + b.letter() + b.wide() + b.sides(); });
        check("empty method", n -> { (n == -1 ? null : base).nothing(n, base); return n; });
        check("stores", n -> { Base b = n == -1 ? null : base; b.link = b; b.shared += n; return b.shared; });
        check("linked after compiling", n -> n >= 0 ? 0 : Late.add(n) + Late.value++ + new Late[2].length + ("" + n).length());
        check("array stores", n -> { Object[] a = n == -1 ? new String[1] : new Shape[1]; a[n == -2 ? n : 0] = shapes[Math.abs(n) % 5]; return n; });
        check("comparisons with NaN", n -> { double d = n < 0 ? Double.NaN : n % 3; return (d < 1 ? 1 : 0) + (d >= 1 ? 2 : 0) + (d > 1 ? 4 : 0) + (d <= 1 ? 8 : 0); });
        check("switches", Tiers::switches);
        check("copies", n -> {
            Object[] to = n == -1 ? new Integer[4] : new Object[4];
            System.arraycopy(new String[] {"a", "b", "c"}, 1, to, n & 1, n == -2 ? n : 2);
            long[] overlapping = {1, 2, 3, n};
            System.arraycopy(overlapping, 0, overlapping, 1, 3);
            return Arrays.toString(to.clone()) + Arrays.toString(overlapping.clone());
        });
        check("referent", n -> { var weak = new WeakReference<>(base); return weak.get() == base && weak.refersTo(n < 0 ? null : base); });
        System.out.println("compiled while its class is initialized: " + Counting.total);
        System.out.println("loop: " + loopUnderOperands(1L << 33, "text"));
        System.out.println(outcome(n -> loopUnderLocks(base, new int[n]), 4) + " " + Thread.holdsLock(base) + " " + Thread.holdsLock(Tiers.class));
    }
}
