/** Allocates as many MiB in small arrays as the first argument says, and keeps as many as the second does. */
public class Hoard {
    static Object[] kept;
    static Object dropped;

    public static void main(String[] args) {
        int allocated = Integer.parseInt(args[0]) << 10, keep = Integer.parseInt(args[1]) << 10;
        try {
            for (int i = 0; i < allocated; i++) {
                dropped = new byte[1000];
                if (i < keep) kept = new Object[] {kept, dropped};
            }
            System.gc();
            System.out.println("finished");
        } catch (OutOfMemoryError error) {
            kept = null;
            System.out.println(error);
        }
    }
}
