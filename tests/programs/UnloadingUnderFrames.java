// Optimized code that names an unreachable class is entered after a marking has begun, and still runs when it ends.
// flags: -Xmx64m
// collect-every: 20000
public class UnloadingUnderFrames {
    public static class Guest implements Runnable {
        int runs;
        public void run() { runs++; }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    static Object ballast;

    /** Without a guest, it stays for a while and returns how deep the stack is then. */
    static int visit(Runnable guest, int millis) throws InterruptedException {
        if (guest != null) {
            guest.run();
            return 0;
        }
        Thread.sleep(millis);
        return new Throwable().getStackTrace().length;
    }

    static void warmUp(byte[] bytes) throws Exception {
        Runnable guest = (Runnable) new Loader().define(bytes).getConstructor().newInstance();
        for (int i = 0; i < 20_000; i++) visit(i % 200 == 0 ? null : guest, 1);
    }

    public static void main(String[] args) throws Exception {
        try (var in = UnloadingUnderFrames.class.getResourceAsStream("UnloadingUnderFrames$Guest.class")) {
            warmUp(in.readAllBytes());
        }
        int whole = 0;
        for (int i = 0; i < 40; i++) {
            // Large arrays fill the old generation, so markings begin here.
            ballast = new Object[1 << 20];
            if (visit(null, 10) == 2) whole++;
        }
        System.out.println(whole + " whole stacks");
    }
}
