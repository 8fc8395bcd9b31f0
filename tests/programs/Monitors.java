// Thin locks and monitors at their edges: nesting, depth, hashes, contention, waits and collections in between.
// collect-every: 20000
import java.util.ArrayList;
import java.util.List;

public class Monitors {
    static int counter;

    static int lockAll(Object[] locks, int index) {
        if (index == locks.length) {
            System.gc();
            int held = 0;
            for (Object lock : locks) held += Thread.holdsLock(lock) ? 1 : 0;
            return held;
        }
        synchronized (locks[index]) {
            synchronized (locks[index / 2]) {
                return lockAll(locks, index + 1);
            }
        }
    }

    static void together(int count, Runnable body) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < count; i++) threads.add(new Thread(body));
        threads.forEach(Thread::start);
        for (Thread thread : threads) thread.join();
    }

    /** Each lock is fresh, so that contenders keep inflating it while its owner unlocks and others hash it. */
    static void inflationRace() throws InterruptedException {
        int[][] cells = new int[2000][2];
        together(4, () -> {
            for (int[] cell : cells) {
                int hash = System.identityHashCode(cell);
                for (int i = 0; i < 10; i++) {
                    synchronized (cell) {
                        if (cell[0]++ == 0) cell[1] = hash;
                        if (cell[0] == 25 && hash % 16 == 0) Thread.yield();
                    }
                }
            }
        });
        int intact = 0;
        for (int[] cell : cells) intact += cell[0] == 40 && cell[1] == System.identityHashCode(cell) ? 1 : 0;
        System.out.println("intact cells: " + intact);
    }

    static void notifiedAndInterrupted() throws InterruptedException {
        Object lock = new Object();
        Thread waiter = new Thread(() -> {
            synchronized (lock) {
                try {
                    lock.wait();
                    System.out.println("notified first, interrupted: " + Thread.interrupted());
                } catch (InterruptedException e) {
                    System.out.println("the notification was lost");
                }
            }
        });
        waiter.start();
        while (waiter.getState() != Thread.State.WAITING) Thread.sleep(1);
        System.gc();
        synchronized (lock) {
            lock.notify();
            waiter.interrupt();
        }
        waiter.join();
    }

    public static void main(String[] args) throws Exception {
        Object[] locks = new Object[100];
        for (int i = 0; i < locks.length; i++) locks[i] = new Object();
        System.out.println("held at depth: " + lockAll(locks, 0));
        System.out.println("held afterwards: " + Thread.holdsLock(locks[0]) + " " + Thread.holdsLock(locks[99]));

        synchronized (locks[0]) {
            synchronized (locks[1]) {
                synchronized (locks[0]) {
                    locks[0].wait(1);
                }
            }
            System.out.println("held after a nested wait: " + Thread.holdsLock(locks[0]));
        }
        try {
            locks[0].notify();
        } catch (IllegalMonitorStateException e) {
            System.out.println(e.getMessage());
        }

        together(4, () -> {
            for (int i = 0; i < 5000; i++) {
                synchronized (Monitors.class) {
                    if (++counter % 10_000 == 0) System.gc();
                }
            }
        });
        System.out.println("counter: " + counter);
        inflationRace();
        notifiedAndInterrupted();
    }
}
