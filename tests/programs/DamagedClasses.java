// Seeded damage to real class files: each must be accepted, or refused with the same error as on the stock VM.
// javac: -g
// collect-every: 20000
import java.util.*;

public class DamagedClasses extends ClassLoader {
    static class Sample extends AbstractList<Object> implements Cloneable {
        static final long LIMIT = 1L << 40;
        static final String NAME = "sample";
        private final double[][] cells;

        Sample(int size) { cells = new double[size > 0 ? size : 1][2]; }
        @Override public int size() { return cells.length + modCount; }
        @Override public Sample clone() throws CloneNotSupportedException { return (Sample) super.clone(); }

        @Override public Object get(int index) {
            long sum = 0;
            for (double[] row : cells) sum += (row[0] += index) < LIMIT ? 1 : 2;
            try {
                switch (index) {
                    case 0: case 1: case 2: return new StringBuilder(sum > 3 ? NAME : null);
                    case 1000: synchronized (this) { return (Runnable) () -> clear(); }
                    default: return "at " + index;
                }
            } catch (IllegalStateException | ArithmeticException e) {
                throw new Error(e);
            }
        }
    }

    record Pair(int left, List<String> right) {}

    static String link(byte[] bytes) {
        try {
            new DamagedClasses().defineClass(null, bytes, 0, bytes.length).getDeclaredFields();
            return "accepted";
        } catch (ClassFormatError | IncompatibleClassChangeError e) {
            return "malformed"; // One change can cause both, and either may be found first.
        } catch (LinkageError | SecurityException e) {
            return e.getClass().getSimpleName();
        }
    }

    public static void main(String[] args) throws Exception {
        int rounds = args.length > 0 ? Integer.parseInt(args[0]) : 400;
        for (Class<?> model : List.of(Sample.class, Pair.class)) {
            byte[] intact = model.getResourceAsStream(model.getName() + ".class").readAllBytes();
            System.out.println(model + ": " + link(intact));
            Random random = new Random(1);
            for (int round = 0; round < rounds; round++) {
                byte[] bytes = intact.clone();
                int at = round % 4 == 0 ? 8 + random.nextInt(bytes.length - 8) : bytes.length - 1 - random.nextInt(bytes.length / 2);
                bytes[at] = (byte) (random.nextBoolean() ? random.nextInt(256) : bytes[at] + random.nextInt(5) - 2);
                System.out.println(at + " " + bytes[at] + " " + link(bytes));
            }
        }
    }
}
