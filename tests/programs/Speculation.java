// Each case runs until it is optimized, and then does what the optimizer had counted on never happening.
// flags: -Xbatch -XX:-OmitStackTraceInFastThrow
// collect-every: 20000

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.util.function.IntToLongFunction;

public class Speculation {
    static final int WARM = 6000;

    static final class Pair {
        int count;
        byte small;
        Object other;
    }

    static Object escaped;

    /** Objects that refer to each other, are locked and change in a loop, and escape only at the very end. */
    static long virtualObjects(int n) {
        Pair a = new Pair(), b = new Pair();
        a.other = b;
        b.other = a;
        Integer boxed = n & 63;
        synchronized (a) {
            for (int i = 0; i < 3; i++) {
                a.count += n;
                b.small += 100;
            }
            if (n == WARM) {
                escaped = b;
                return (Thread.holdsLock(b.other) ? 1 : 0) + (boxed == Integer.valueOf(n & 63) ? 2 : 0) + 4L * b.small;
            }
        }
        return a.count + b.small + boxed;
    }

    static long rarelyEscapes(int n) {
        Pair key = new Pair();
        key.count = n;
        key.other = new int[] {n, 2};
        if (n % 50 == 0) escaped = key;
        return n % 50 == 1 ? ((int[]) ((Pair) escaped).other)[0] : 0;
    }

    int position;
    final byte[] text = new byte[40];

    /** A counter in a field, which must be exact when the loop throws. */
    long scan(int limit) {
        position = 0;
        try {
            while (position < limit) text[position++]++;
        } catch (ArrayIndexOutOfBoundsException e) {
            return -position;
        }
        return position + text[7];
    }

    static int strided(int[] values, int from, int to) {
        int sum = 0;
        for (int i = from; i >= to; i -= 3) sum = sum * 3 + values[2 * i + 1];
        return sum;
    }

    static long nearOverflow(int n) {
        int[] values = new int[64];
        int turns = 0, start = n == WARM ? Integer.MAX_VALUE - 5 : 0;
        try {
            for (int i = start; i <= start + (n == WARM ? 5 : 30); i += 2) values[i - start] = ++turns;
        } catch (ArrayIndexOutOfBoundsException e) {
            return -turns;
        }
        values[n & 63] = n;
        return turns + strided(values, 31 - (n & 3), n & 1);
    }

    static synchronized int lockedQuotient(int divisor) {
        return 100 / divisor;
    }

    /** One handler drops its exception, one reads it, and one is reached through a lock. */
    static long implicitExceptions(int n) {
        Object[] values = {"text", null, 7};
        long sum = 0;
        try {
            sum += ((String) values[n % 41 < 4 ? n % 41 : 0]).length();
        } catch (NullPointerException | ArrayIndexOutOfBoundsException e) {
            sum += 1000;
        } catch (ClassCastException e) {
            sum += e.getStackTrace()[0].getMethodName().length();
        }
        try {
            sum += lockedQuotient(n % 97);
        } catch (ArithmeticException e) {
            sum += Thread.holdsLock(Speculation.class) ? -1 : 5;
        }
        return sum;
    }

    abstract static class Shape {
        int sides() { return 3; }
    }

    static class Acute extends Shape {}

    static class Obtuse extends Shape {}

    static class Square extends Shape {
        int sides() { return 4; }
    }

    static Shape late() {
        return new Square();
    }

    static long hierarchy(int n) {
        Shape shape = n % 2 == 0 ? new Acute() : new Obtuse();
        int before = shape.sides();
        if (n >= WARM / 2 && n % 5 == 0) shape = late();
        return before * 10 + shape.sides();
    }

    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MethodHandle CURRENT = SITE.dynamicInvoker();

    static long callSite(int n) {
        try {
            int before = (int) CURRENT.invokeExact();
            if (n % (WARM / 2) == 0) SITE.setTarget(MethodHandles.constant(int.class, n));
            return before * 7L + (int) CURRENT.invokeExact();
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    /** Is entered in its innermost loop, with a lock held and both sizes of locals live. */
    static long nestedLoops() {
        long sum = 0;
        double scale = 0.5;
        synchronized (SITE) {
            outer:
            for (int i = 0; i < 6; i++) {
                for (int j = 0; j < 50; j++) {
                    if (j % 7 == 3) continue;
                    for (int k = 0; k < 400; k++) {
                        sum += (long) (scale * k) ^ j;
                        if (sum % 100_003 == 0) continue outer;
                    }
                }
                scale += i;
            }
        }
        return Thread.holdsLock(SITE) ? -1 : sum;
    }

    static long adjacentLocks(int n) {
        StringBuffer buffer = (StringBuffer) (escaped = new StringBuffer());
        buffer.append('a').append('b').setLength(n & 1);
        return buffer.length() + (Thread.holdsLock(buffer) ? 100 : 0);
    }

    static void run(String name, IntToLongFunction test) {
        long hash = 0;
        for (int n = 0; n < WARM; n++) hash = hash * 31 + test.applyAsLong(n);
        System.out.println(name + " " + hash + " " + test.applyAsLong(WARM) + " " + test.applyAsLong(WARM + 2));
    }

    public static void main(String[] args) {
        Speculation scanner = new Speculation();
        run("virtual objects", Speculation::virtualObjects);
        run("partial escape", Speculation::rarelyEscapes);
        run("field counter", n -> scanner.scan(n == WARM ? 50 : 20 + n % 20));
        run("counter overflow", Speculation::nearOverflow);
        run("implicit exceptions", Speculation::implicitExceptions);
        run("hierarchy", Speculation::hierarchy);
        run("call site", Speculation::callSite);
        run("adjacent locks", Speculation::adjacentLocks);
        run("idle loops", n -> {
            long steps = n;
            int i = n % 9;
            for (; i < n % 13; i++) for (int j = n % 5; j > -2; j--) steps += n;
            return steps * 20 + i;
        });
        run("current thread", n -> {
            int same = 0;
            for (int i = 0; i < 5; i++) if (Thread.currentThread() != escaped) same += i ^ n;
            return same;
        });
        run("remainder", n -> Double.doubleToLongBits((n - 3000.0) % (n % 7 - 3) + n * 0.5 % 3));
        System.out.println("nested loops " + nestedLoops());
    }
}
