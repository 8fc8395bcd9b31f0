// A switch-dispatched stack machine that runs a prime counter written in its own bytecode.

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

public class StackMachine {
    static final int PUSH = 0, LOAD = 1, STORE = 2, ADD = 3, MUL = 4, REM = 5, DUP = 6, INC = 7, JUMP = 8, IF_ZERO = 9,
            IF_GREATER = 10, XOR = 11, CALL = 12, RETURN = 13, HALT = 14;

    static final class Machine {
        final int[] stack = new int[32];
        final int[] returns = new int[8];
        final int[] variables = new int[8];
        int sp;
        long steps;

        void push(int value) { stack[sp++] = value; }

        int pop() { return stack[--sp]; }

        int run(int[] code) {
            int pc = 0, depth = 0;
            while (true) {
                steps++;
                switch (code[pc++]) {
                    case PUSH -> push(code[pc++]);
                    case LOAD -> push(variables[code[pc++]]);
                    case STORE -> variables[code[pc++]] = pop();
                    case ADD -> push(pop() + pop());
                    case MUL -> push(pop() * pop());
                    case XOR -> push(pop() ^ pop());
                    case REM -> {
                        int divisor = pop();
                        push(pop() % divisor);
                    }
                    case DUP -> push(stack[sp - 1]);
                    case INC -> variables[code[pc++]]++;
                    case JUMP -> pc = code[pc];
                    case IF_ZERO -> pc = pop() == 0 ? code[pc] : pc + 1;
                    case IF_GREATER -> pc = pop() < pop() ? code[pc] : pc + 1;
                    case CALL -> {
                        returns[depth++] = pc + 1;
                        pc = code[pc];
                    }
                    case RETURN -> pc = returns[--depth];
                    case HALT -> {
                        return pop();
                    }
                    default -> throw new IllegalStateException("bad opcode at " + (pc - 1));
                }
            }
        }
    }

    /** Integers are emitted as they are, "name:" defines a label and "name" refers to it. */
    static int[] assemble(Object... items) {
        Map<String, Integer> labels = new HashMap<>();
        List<Object> words = new ArrayList<>();
        for (Object item : items) {
            if (item instanceof String s && s.endsWith(":")) labels.put(s.substring(0, s.length() - 1), words.size());
            else words.add(item);
        }
        return words.stream().mapToInt(word -> word instanceof Integer i ? i : labels.get(word)).toArray();
    }

    static long countPrimes(int round, int n) {
        Machine machine = new Machine();
        long hash = 0;
        for (int i = 0; i < n; i++) {
            int from = 50_000 + round * 101 + i * 7;
            hash = mix(hash, machine.run(assemble(PUSH, from, STORE, 0,
                    "candidate:", LOAD, 0, PUSH, from + 1000, IF_GREATER, "done", PUSH, 2, STORE, 1,
                    "divisor:", LOAD, 1, DUP, MUL, LOAD, 0, IF_GREATER, "prime",
                    LOAD, 0, LOAD, 1, REM, IF_ZERO, "next", INC, 1, JUMP, "divisor",
                    "prime:", CALL, "record",
                    "next:", INC, 0, JUMP, "candidate",
                    "record:", LOAD, 2, PUSH, 33, MUL, LOAD, 0, XOR, PUSH, 1, ADD, STORE, 2, RETURN,
                    "done:", LOAD, 2, HALT)));
        }
        return mix(hash, machine.steps);
    }

    public static void main(String[] args) throws Throwable {
        measure("stack_machine", 240, StackMachine::countPrimes);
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
