// Symbolic differentiation and simplification with sealed records and instanceof chains.

import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.SplittableRandom;

public class Algebra {
    sealed interface Term {}

    record Num(long value) implements Term {}
    record Var(String name) implements Term {}
    record Sum(Term left, Term right) implements Term {}
    record Product(Term left, Term right) implements Term {}
    record Neg(Term operand) implements Term {}
    record Square(Term operand) implements Term {}

    static final Term ZERO = new Num(0), ONE = new Num(1);

    static Term generate(SplittableRandom random, int depth) {
        if (depth == 0) return random.nextBoolean() ? new Num(random.nextInt(4)) : new Var(random.nextBoolean() ? "x" : "y");
        return switch (random.nextInt(6)) {
            case 0 -> new Neg(generate(random, depth - 1));
            case 1 -> new Square(generate(random, depth - 1));
            case 2, 3 -> new Sum(generate(random, depth - 1), generate(random, depth - 1));
            default -> new Product(generate(random, depth - 1), generate(random, depth - 1));
        };
    }

    static Term derive(Term term, String by) {
        if (term instanceof Var v) return v.name.equals(by) ? ONE : ZERO;
        if (term instanceof Sum s) return new Sum(derive(s.left, by), derive(s.right, by));
        if (term instanceof Product p) return new Sum(new Product(derive(p.left, by), p.right), new Product(p.left, derive(p.right, by)));
        if (term instanceof Neg n) return new Neg(derive(n.operand, by));
        if (term instanceof Square s) return new Product(new Num(2), new Product(s.operand, derive(s.operand, by)));
        return ZERO;
    }

    static Term simplify(Term term) {
        if (term instanceof Sum s) {
            Term a = simplify(s.left), b = simplify(s.right);
            if (a instanceof Num x && b instanceof Num y) return new Num(x.value + y.value);
            return a.equals(ZERO) ? b : b.equals(ZERO) ? a : new Sum(a, b);
        }
        if (term instanceof Product p) {
            Term a = simplify(p.left), b = simplify(p.right);
            if (a instanceof Num x && b instanceof Num y) return new Num(x.value * y.value);
            if (a.equals(ZERO) || b.equals(ZERO)) return ZERO;
            return a.equals(ONE) ? b : b.equals(ONE) ? a : a.equals(b) ? new Square(a) : new Product(a, b);
        }
        if (term instanceof Neg n) {
            Term a = simplify(n.operand);
            return a instanceof Neg inner ? inner.operand : a instanceof Num x ? new Num(-x.value) : new Neg(a);
        }
        return term instanceof Square s ? new Square(simplify(s.operand)) : term;
    }

    static long evaluate(Term term, long x) {
        if (term instanceof Num n) return n.value;
        if (term instanceof Var v) return v.name.equals("x") ? x : x + 2;
        if (term instanceof Sum s) return evaluate(s.left, x) + evaluate(s.right, x);
        if (term instanceof Product p) return evaluate(p.left, x) * evaluate(p.right, x);
        if (term instanceof Neg n) return -evaluate(n.operand, x);
        long root = evaluate(((Square) term).operand, x);
        return root * root;
    }

    static long differentiate(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        long hash = 0;
        for (int i = 0; i < n; i++) hash = mix(hash, evaluate(simplify(derive(derive(generate(random, 7), "x"), "y")), i));
        return hash;
    }

    static long share(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        long distinct = 0;
        for (int i = 0; i < n; i++) {
            Set<Term> seen = new HashSet<>();
            for (int j = 0; j < 100; j++) seen.add(simplify(generate(random, 3)));
            distinct = mix(distinct, seen.size());
        }
        return distinct;
    }

    public static void main(String[] args) throws Throwable {
        measure("differentiate", 1300, Algebra::differentiate);
        measure("structural_hash", 1200, Algebra::share);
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
