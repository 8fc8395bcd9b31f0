// Virtual threads that give up their only carrier inside synchronized and wait, and scoped values across an overflow.
// jdk: 25
// flags: -Djdk.virtualThreadScheduler.parallelism=1 -Djdk.virtualThreadScheduler.maxPoolSize=1
// collect-every: 20000
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntConsumer;

public class VirtualMonitors {
    static final Object lock = new Object();
    static final ScopedValue<Integer> DEPTH = ScopedValue.newInstance();
    static int turn;

    static void together(int count, IntConsumer body) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            int id = i;
            threads.add(Thread.startVirtualThread(() -> body.accept(id)));
        }
        for (Thread thread : threads) thread.join();
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    static synchronized void yieldHolding() {
        int seen = turn;
        Thread.yield();
        turn = seen + 1;
    }

    static void takeTurn(int id) {
        synchronized (lock) {
            synchronized (lock) {
                try {
                    while (turn != id) lock.wait();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            }
            if (turn-- % 25 == 0) System.gc();
            lock.notifyAll();
        }
    }

    static void waitForInterrupt() {
        synchronized (lock) {
            try {
                lock.wait(2);
                while (true) lock.wait();
            } catch (InterruptedException e) {
                boolean traced = List.of(e.getStackTrace()).toString().contains("waitForInterrupt");
                System.out.println("interrupted: " + Thread.holdsLock(lock) + " " + Thread.interrupted() + " " + traced);
            }
        }
    }

    static void bindDeeper(int depth) {
        ScopedValue.where(DEPTH, depth).run(() -> bindDeeper(depth + 1));
    }

    public static void main(String[] args) throws Exception {
        together(100, id -> yieldHolding());
        System.out.println("yields inside a monitor: " + turn);
        turn = 49;
        together(50, VirtualMonitors::takeTurn);
        System.out.println("turns left: " + turn);

        Thread waiter = Thread.startVirtualThread(VirtualMonitors::waitForInterrupt);
        await(waiter, Thread.State.WAITING);
        Thread parked = Thread.startVirtualThread(LockSupport::park);
        await(parked, Thread.State.WAITING);
        for (Thread thread : List.of(waiter, parked)) System.out.println("in " + thread.getStackTrace()[0].getMethodName());
        synchronized (lock) {
            waiter.interrupt();
            await(waiter, Thread.State.BLOCKED);
            together(1, id -> System.out.println("the carrier is free"));
        }
        waiter.join();

        together(1, id -> ScopedValue.where(DEPTH, -1).run(() -> {
            try {
                bindDeeper(0);
            } catch (StackOverflowError e) {
                Thread.yield();
                System.out.println("binding after an overflow: " + DEPTH.get());
            }
        }));
    }
}
