// Two deadlocks and a waiting thread, for the dump that SIGQUIT asks for.
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;
import sun.misc.Signal;

public class Stuck {
    static class Left {}
    static class Right {}

    static final Phaser allHoldOne = new Phaser(4);

    static void lockBoth(Object first, Object second) {
        synchronized (first) {
            allHoldOne.arriveAndAwaitAdvance();
            synchronized (second) {}
        }
    }

    static void lockBoth(ReentrantLock first, ReentrantLock second) {
        first.lock();
        allHoldOne.arriveAndAwaitAdvance();
        second.lock();
    }

    static synchronized void waitForEver() {
        try {
            while (true) Stuck.class.wait();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    static Thread start(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.start();
        return thread;
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    public static void main(String[] args) throws Exception {
        Object left = new Left(), right = new Right();
        ReentrantLock up = new ReentrantLock(), down = new ReentrantLock();
        Thread[] blocked = {start("left", () -> lockBoth(left, right)), start("right", () -> lockBoth(right, left))};
        Thread[] parked = {start("up", () -> lockBoth(up, down)), start("down", () -> lockBoth(down, up))};
        await(start("waiter", Stuck::waitForEver), Thread.State.WAITING);
        while (!up.hasQueuedThreads() || !down.hasQueuedThreads()) Thread.sleep(1);
        for (Thread thread : blocked) await(thread, Thread.State.BLOCKED);
        for (Thread thread : parked) await(thread, Thread.State.WAITING);

        // Signals are served in turn, so the dump is complete before this handler runs.
        Signal.handle(new Signal("USR2"), signal -> System.exit(0));
        long pid = ProcessHandle.current().pid();
        new ProcessBuilder("sh", "-c", "kill -QUIT " + pid + "; kill -USR2 " + pid).start();
    }
}
