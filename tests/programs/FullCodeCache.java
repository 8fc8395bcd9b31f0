// An optimized method can still overflow the stack after a full code cache has cost it its baseline code.
// flags: -XX:ReservedCodeCacheSize=3m
// collect-every: 20000
import java.util.ArrayList;
import java.util.List;

public class FullCodeCache {
    /** Little of it runs, but it takes much code. */
    public static class Filler implements Runnable {
        int[][][] a;
        public void run() {
            if (a == null) return;
            a[0][1][2] = a[1][2][3] / a[2][3][4] + a[3][4][5] / a[4][5][6] + a[5][6][7] / a[6][7][8];
            a[1][1][2] = a[1][2][3] / a[2][3][4] + a[3][4][5] / a[4][5][6] + a[5][6][7] / a[6][7][8];
            a[2][1][2] = a[1][2][3] / a[2][3][4] + a[3][4][5] / a[4][5][6] + a[5][6][7] / a[6][7][8];
            a[3][1][2] = a[1][2][3] / a[2][3][4] + a[3][4][5] / a[4][5][6] + a[5][6][7] / a[6][7][8];
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    static int descend(int levels) { return levels == 0 ? 0 : descend(levels - 1) + 1; }

    public static void main(String[] args) throws Exception {
        int sum = 0;
        for (int i = 0; i < 5000; i++) sum += descend(10);

        List<Runnable> fillers = new ArrayList<>();
        try (var in = FullCodeCache.class.getResourceAsStream("FullCodeCache$Filler.class")) {
            byte[] bytes = in.readAllBytes();
            while (fillers.size() < 1500) {
                Runnable filler = (Runnable) new Loader().define(bytes).getConstructor().newInstance();
                for (int i = 0; i < 110; i++) filler.run();
                fillers.add(filler);
            }
        }
        try {
            sum += descend(-1);
        } catch (StackOverflowError e) {
            System.out.println("overflow in " + e.getStackTrace()[0].getMethodName() + " after " + sum);
        }
    }
}
