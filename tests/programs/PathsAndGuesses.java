// What the optimizer concludes while it reads bytecode, and what happens when a late round proves it wrong.

import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.function.IntUnaryOperator;

public class PathsAndGuesses {
    static final int ROUNDS = 4000;

    interface Shape {
        int sides();

        default int corners() { return sides(); }
    }

    interface Round {}

    abstract static class Polygon implements Shape {
        public int sides() { return 4; }
    }

    static class Square extends Polygon {}

    static class Kite extends Polygon {}

    static class Triangle extends Polygon {
        public int sides() { return 3; }
    }

    /** Loaded late, when code may rest on what the other polygons have in common. */
    static class Rounded extends Kite implements Round {
        public int sides() { return 8; }

        public int corners() { return 0; }
    }

    record Circle() implements Shape, Round {
        public int sides() { return 1; }
    }

    static final List<Shape> LAMBDAS = List.of(() -> 5, () -> 6, () -> 7, () -> 9, () -> 10, () -> 11, () -> 12);

    static Object shape(int round) {
        return switch (round % (1 + round * 12 / ROUNDS)) {
            case 0, 2 -> new Square();
            case 1 -> new Kite();
            case 5 -> new Triangle();
            case 6 -> new Circle();
            case 9 -> new Rounded();
            case 10 -> LAMBDAS.get(round % 7);
            case 11 -> round % 5 == 0 ? null : "no shape";
            default -> new Kite();
        };
    }

    static int dispatch(int round) {
        Object object = shape(round);
        int result = object instanceof Round ? 100 : 0;
        if (object instanceof Polygon polygon) result += polygon.sides() + polygon.corners();
        try {
            return result + 7 * ((Shape) object).sides() + ((Shape) object).corners();
        } catch (ClassCastException | NullPointerException e) {
            return e.getClass().getName().length();
        }
    }

    static final Object MISSING = new Object();

    static Object find(int round) {
        if (round % 3 == 0) return null;
        if (round > ROUNDS - 99) return MISSING;
        return round % 5 == 0 ? "text" : round;
    }

    static int position(int round) {
        return round % 4 == 0 || round == ROUNDS - 2 ? -1 : round % 9;
    }

    static Optional<Integer> half(int round) {
        return round % 2 == 0 ? Optional.of(round / 2) : Optional.empty();
    }

    static int threaded(int round) {
        Object found = find(round);
        if (found == MISSING) return -7;
        int at = position(round), sum = find(round + 1) instanceof String ? 1 : 2;
        boolean both = at > 2 && found != null;
        if (both) sum += found.hashCode();
        switch (at < 0 ? 1 : at > 7 ? 2 : at) {
            case 1 -> sum += 10;
            case 2 -> sum += 20;
            default -> sum *= 3;
        }
        return sum + half(round).flatMap(PathsAndGuesses::half).map(it -> 1000 / (ROUNDS / 4 - 1 - it)).orElse(-1);
    }

    static class Counter {
        int count;

        synchronized int outer(int round) {
            synchronized (this) {
                count += inner(round);
            }
            return Thread.holdsLock(this) ? count : -1;
        }

        synchronized int inner(int round) {
            if (round == ROUNDS - 300) throw new IllegalStateException();
            if (round == ROUNDS - 1) {
                try {
                    wait(1);
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            }
            return round > ROUNDS / 2 ? 2 : 1;
        }
    }

    static final Counter SHARED = new Counter();

    static int nestedLocks(int round) {
        return SHARED.outer(round) + new Counter().outer(round + 7) + (Thread.holdsLock(SHARED) ? 1 << 20 : 0);
    }

    static class Node {
        volatile int weight;
        volatile Node next;
        final int[] data;
        int unset;

        Node(int[] data, Node next, int round) {
            weight = unset + round;
            if (round % 3 == 0) unset = 5;
            if (round % 2 == 0) unset = 0;
            for (int i = 0; i < round % 4; i++) unset = unset == 0 ? i + 1 : 0;
            this.data = data;
            this.next = next;
        }
    }

    static Node last;

    static int[] data(int round) {
        if (round == ROUNDS - 50) throw new IllegalArgumentException();
        return new int[round < ROUNDS / 2 ? 2 : 3];
    }

    static int lateAllocation(int round) {
        last = new Node(data(round), round % 7 == 0 ? null : new Node(data(round + 9), null, round + 1), round);
        return last.weight + last.unset + last.data.length + (last.next == null ? 0 : last.next.unset + last.next.data.length);
    }

    static final Random RANDOM = new Random(1);

    static int shortStrings(int round) {
        char[] letters = new char[RANDOM.nextInt(22)];
        for (int i = 0; i < letters.length; i++) letters[i] = "\0a\u00e9\u00ff\u0101".charAt(RANDOM.nextInt(round % 9 == 0 ? 5 : 4));
        String text = new String(letters);
        if (letters.length > 0 && RANDOM.nextBoolean()) letters[RANDOM.nextInt(letters.length)] = 'b';
        String other = new String(letters, 0, RANDOM.nextBoolean() ? letters.length : RANDOM.nextInt(letters.length + 1));
        return text.compareTo(other) * 31 + other.compareTo(text + "\0") + (text.equals(other) ? 1000 : 0)
                + other.indexOf('b', round % 5) + other.indexOf(0) + new String(other.toCharArray()).hashCode()
                + other.getBytes(java.nio.charset.StandardCharsets.UTF_8).length;
    }

    static final Object[][] ARRAYS = {new Object[300], new String[300], new String[40], new CharSequence[20], new Integer[9]};

    static int copies(int round) {
        Object[] source = ARRAYS[RANDOM.nextInt(round < ROUNDS - 20 ? 4 : 5)], target = ARRAYS[RANDOM.nextInt(4)];
        int length = RANDOM.nextInt(Math.min(source.length, target.length));
        source[RANDOM.nextInt(source.length)] = source instanceof Integer[] ? (Object) round : "text " + round;
        System.arraycopy(source, RANDOM.nextInt(source.length - length), target, round == ROUNDS - 99 ? -1 : 1, length);
        Object[] clone = target.clone();
        return java.util.Arrays.hashCode(clone) + clone.getClass().getName().length();
    }

    /** The loop runs with a new object, a long, a double and a string waiting on the operand stack. */
    static Object loopAmongOperands(int turns) {
        record Mixed(long first, double second, String third, int sum) {}
        return new Mixed(turns * 3L, turns / 4.0, "text " + turns, switch (turns % 2) {
            case 0 -> {
                int sum = 0;
                for (int i = 0; i < turns; i++) sum += i == turns - 5 ? 1 : new int[i % 3].length;
                yield sum;
            }
            default -> -1;
        });
    }

    static void run(String name, IntUnaryOperator work) {
        long hash = 0;
        for (int round = 0; round < ROUNDS; round++) {
            try {
                hash = hash * 31 + work.applyAsInt(round);
            } catch (RuntimeException e) {
                System.out.println(name + " " + round + " " + e.getClass().getName());
            }
        }
        System.out.println(name + " " + hash);
    }

    public static void main(String[] args) {
        run("dispatch", PathsAndGuesses::dispatch);
        run("threaded", PathsAndGuesses::threaded);
        run("nested locks", PathsAndGuesses::nestedLocks);
        run("late allocation", PathsAndGuesses::lateAllocation);
        System.out.println(loopAmongOperands(200_000));
        run("copies", PathsAndGuesses::copies);
        run("short strings", PathsAndGuesses::shortStrings);
    }
}
