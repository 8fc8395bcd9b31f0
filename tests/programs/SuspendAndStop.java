// Thread.suspend, resume and stop, on threads that sleep, wait and compute.
// jdk: 17-17
public class SuspendAndStop {
    static volatile int turns;

    interface Step { void run() throws InterruptedException; }

    @SuppressWarnings({"removal", "deprecation"})
    static void check(String name, Step step) throws InterruptedException {
        turns = 0;
        Thread thread = new Thread(() -> {
            try {
                for (; ; turns++) step.run();
            } catch (InterruptedException | ThreadDeath e) {
                System.out.println(name + " ends with " + e.getClass().getSimpleName());
            }
        });
        thread.start();
        while (turns == 0) Thread.sleep(1);
        thread.suspend();
        int before = turns;
        Thread.sleep(30);
        System.gc();
        System.out.println(name + " is held: " + (turns - before <= 1));
        thread.resume();
        while (turns - before <= 1) Thread.sleep(1);
        thread.stop();
        thread.join();
    }

    /** A thread that is suspended while it is blocked leaves the monitor to others. */
    @SuppressWarnings("removal")
    static void checkBlocked(Object lock) throws InterruptedException {
        turns = 0;
        Thread thread = new Thread(() -> { synchronized (lock) { turns++; } });
        synchronized (lock) {
            thread.start();
            while (thread.getState() != Thread.State.BLOCKED) Thread.sleep(1);
            Thread.sleep(30);
            thread.suspend();
        }
        Thread.sleep(30);
        synchronized (lock) {
            System.out.println("turns while suspended: " + turns);
        }
        thread.resume();
        thread.join();
    }

    public static void main(String[] args) throws Exception {
        Object lock = new Object();
        checkBlocked(lock);
        check("computing", () -> {});
        check("sleeping", () -> Thread.sleep(1));
        check("waiting", () -> { synchronized (lock) { lock.wait(1); } });
    }
}
