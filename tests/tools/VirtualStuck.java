// jdk: 21
// Deadlocks of virtual threads: among themselves, and with a platform thread. It ends with its input.
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

public class VirtualStuck {
    static final Phaser allHoldOne = new Phaser(4);

    static void take(ReentrantLock first, ReentrantLock second) {
        first.lock();
        allHoldOne.arriveAndAwaitAdvance();
        second.lock();
    }

    public static void main(String[] args) throws Exception {
        ReentrantLock up = new ReentrantLock(), down = new ReentrantLock(), lock = new ReentrantLock();
        Object monitor = new Object();
        Thread[] parked = {
            Thread.ofVirtual().name("up").start(() -> take(up, down)),
            Thread.ofVirtual().name("down").start(() -> take(down, up)),
            Thread.ofVirtual().name("holder").start(() -> {
                allHoldOne.arriveAndAwaitAdvance();
                synchronized (monitor) {
                    lock.lock();
                }
            })
        };
        Thread blocked = Thread.ofPlatform().name("platform").daemon().start(() -> {
            lock.lock();
            allHoldOne.arriveAndAwaitAdvance();
            while (!lock.hasQueuedThreads()) Thread.yield();
            synchronized (monitor) {}
        });
        while (!up.hasQueuedThreads() || !down.hasQueuedThreads() || !lock.hasQueuedThreads()) Thread.sleep(1);
        for (Thread thread : parked) while (thread.getState() != Thread.State.WAITING) Thread.sleep(1);
        while (blocked.getState() != Thread.State.BLOCKED) Thread.sleep(1);
        System.out.println("ready");
        System.in.readAllBytes();
    }
}
