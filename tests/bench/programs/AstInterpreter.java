// A tree-walking interpreter: megamorphic calls on small nodes, with boxed values.

import java.util.Arrays;

public class AstInterpreter {
    interface Expr {
        Object eval(Object[] frame);
    }

    record Const(Object value) implements Expr {
        public Object eval(Object[] frame) { return value; }
    }

    record Load(int slot) implements Expr {
        public Object eval(Object[] frame) { return frame[slot]; }
    }

    record Store(int slot, Expr value) implements Expr {
        public Object eval(Object[] frame) { return frame[slot] = value.eval(frame); }
    }

    enum Op {
        ADD { Object apply(long a, long b) { return a + b; } },
        MUL { Object apply(long a, long b) { return a * b; } },
        DIV { Object apply(long a, long b) { return a / b; } },
        REM { Object apply(long a, long b) { return a % b; } },
        LESS { Object apply(long a, long b) { return a < b; } };

        abstract Object apply(long a, long b);

        Expr of(Expr left, Expr right) { return new Binary(this, left, right); }
    }

    record Binary(Op op, Expr left, Expr right) implements Expr {
        public Object eval(Object[] frame) { return op.apply((Long) left.eval(frame), (Long) right.eval(frame)); }
    }

    record If(Expr test, Expr then, Expr otherwise) implements Expr {
        public Object eval(Object[] frame) { return ((Boolean) test.eval(frame) ? then : otherwise).eval(frame); }
    }

    record While(Expr test, Expr... body) implements Expr {
        public Object eval(Object[] frame) {
            Object last = 0L;
            while ((Boolean) test.eval(frame)) {
                for (Expr statement : body) last = statement.eval(frame);
            }
            return last;
        }
    }

    static final class Procedure {
        Expr body;
    }

    record Call(Procedure target, Expr argument) implements Expr {
        public Object eval(Object[] frame) { return target.body.eval(new Object[] {argument.eval(frame)}); }
    }

    static Expr number(long value) { return new Const(value); }

    static long collatz(int round, int n) {
        Expr x = new Load(0);
        Expr next = new If(Op.LESS.of(Op.REM.of(x, number(2)), number(1)), Op.DIV.of(x, number(2)),
                Op.ADD.of(Op.MUL.of(x, number(3)), number(1)));
        Expr program = new While(Op.LESS.of(number(1), x), new Store(0, next), new Store(1, Op.ADD.of(new Load(1), number(1))));
        long hash = 0;
        for (long i = 0; i < n * 100L; i++) hash = mix(hash, (Long) program.eval(new Object[] {10_000 + round * 977 + i, 0L}));
        return hash;
    }

    static long calls(int round, int n) {
        Procedure fib = new Procedure();
        Expr x = new Load(0);
        long hash = 0;
        for (int i = 0; i < n; i++) {
            fib.body = new If(Op.LESS.of(x, number(2)), number(round + i),
                    Op.ADD.of(new Call(fib, Op.ADD.of(x, number(-1))), new Call(fib, Op.ADD.of(x, number(-2)))));
            hash = mix(hash, (Long) fib.body.eval(new Object[] {18L}));
        }
        return hash;
    }

    public static void main(String[] args) throws Throwable {
        measure("ast_collatz", 150, AstInterpreter::collatz);
        measure("ast_calls", 440, AstInterpreter::calls);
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
