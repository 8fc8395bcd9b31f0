/** Recurses until the stack overflows, three times. With an argument, it then waits 1,000 frames deep. */
public class Depth {
    static int depth;

    static long descend(int left, long carried) throws InterruptedException {
        depth++;
        if (left == 0) {
            Thread.sleep(60_000);
            return carried;
        }
        return descend(left - 1, carried * 31) ^ carried;
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int round = 0; round < 3; round++) {
            depth = 0;
            try {
                descend(Integer.MAX_VALUE, 1);
            } catch (StackOverflowError expected) {
                System.out.println("overflow at depth " + depth);
            }
        }
        if (arguments.length > 0) descend(1000, 1);
    }
}
