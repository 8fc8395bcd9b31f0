// Recursion and bit twiddling: Fibonacci, Takeuchi, n queens and a sudoku solver.

import java.util.Arrays;
import java.util.SplittableRandom;

public class Puzzles {
    static int fib(int n, int seed) { return n < 2 ? seed + n : fib(n - 1, seed) + fib(n - 2, seed); }

    static long fibonacci(int round, int n) {
        long hash = 0;
        for (int i = 0; i < n; i++) hash = mix(hash, fib(24 + i % 2, round + i));
        return hash;
    }

    static int tak(int x, int y, int z) { return y < x ? tak(tak(x - 1, y, z), tak(y - 1, z, x), tak(z - 1, x, y)) : z; }

    static long takeuchi(int round, int n) {
        long hash = 0;
        for (int i = round; i < round + n; i++) hash = mix(hash, tak(18 + i, 12 + i, 6 + i));
        return hash;
    }

    static int place(int all, int columns, int left, int right) {
        if (columns == all) return 1;
        int count = 0;
        for (int free = all & ~(columns | left | right); free != 0; free &= free - 1) {
            int bit = Integer.lowestOneBit(free);
            count += place(all, columns | bit, (left | bit) << 1, (right | bit) >>> 1);
        }
        return count;
    }

    static long queens(int round, int n) {
        long hash = 0;
        for (int i = 0; i < n; i++) {
            int first = 1 << (round + i) % 11;
            hash = mix(hash, place((1 << 11) - 1, first, first << 1, first >>> 1));
        }
        return hash;
    }

    static final class Grid {
        final byte[] cells = new byte[81];
        final int[] rows = new int[9], columns = new int[9], boxes = new int[9];
        int guesses;

        void toggle(int cell, int digit) {
            cells[cell] ^= (byte) digit;
            rows[cell / 9] ^= 1 << digit;
            columns[cell % 9] ^= 1 << digit;
            boxes[cell / 27 * 3 + cell % 9 / 3] ^= 1 << digit;
        }

        boolean solve() {
            int best = -1, choices = -1;
            for (int cell = 0; cell < 81; cell++) {
                if (cells[cell] != 0) continue;
                int free = 0x3fe & ~(rows[cell / 9] | columns[cell % 9] | boxes[cell / 27 * 3 + cell % 9 / 3]);
                if (Integer.bitCount(free) < Integer.bitCount(choices)) {
                    best = cell;
                    choices = free;
                }
            }
            if (best < 0) return true;
            for (; choices != 0; choices &= choices - 1) {
                int digit = Integer.numberOfTrailingZeros(choices);
                guesses++;
                toggle(best, digit);
                if (solve()) return true;
                toggle(best, digit);
            }
            return false;
        }
    }

    static long sudoku(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        long hash = 0;
        for (int i = 0; i < n; i++) {
            Grid grid = new Grid();
            for (int cell = 0; cell < 81; cell++) {
                int row = cell / 9;
                if (random.nextInt(81) < 30) grid.toggle(cell, (row * 3 + row / 3 + cell % 9 + i) % 9 + 1);
            }
            hash = mix(hash, grid.solve() ? grid.guesses + Arrays.hashCode(grid.cells) : -1);
        }
        return hash;
    }

    public static void main(String[] args) throws Throwable {
        measure("fibonacci", 110, Puzzles::fibonacci);
        measure("takeuchi", 430, Puzzles::takeuchi);
        measure("queens", 340, Puzzles::queens);
        measure("sudoku", 1300, Puzzles::sudoku);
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
