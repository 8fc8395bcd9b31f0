// Locks that optimized code keeps from one block to the next must be free after a guard fails, a throw or a way out.

public class JoinedLocks {
    static final class Cells {
        final int[] values = new int[8];
        int total;

        synchronized int read(int index) { return index < 0 ? -1 : values[index & 7]; }
        synchronized void add(int amount) { total += amount; }
    }

    static int between(Cells cells, int[] extra, int index, boolean leaves) {
        int sum = cells.read(index - 3);
        sum += extra[index];
        if (leaves) return sum;
        cells.add(sum);
        for (int i = 0; i < 20; i++) cells.add(i);
        return sum + cells.read(index);
    }

    public static void main(String[] args) throws Exception {
        Cells cells = new Cells();
        int[] extra = {1, 2, 3, 4, 5, 6, 7, 8, 9};
        Runnable work = () -> {
            for (int i = 0; i < 4000; i++) between(cells, extra, i % extra.length, i % 5 == 0);
            synchronized (extra) {
                System.out.println(Thread.holdsLock(cells));
            }
        };
        Thread other = new Thread(work);
        other.start();
        work.run();
        other.join();
        // Waiting makes the lock a monitor.
        synchronized (cells) {
            cells.wait(1);
        }
        work.run();
        for (int[] faulty : new int[][] {null, {}}) {
            try {
                between(cells, faulty, 0, false);
            } catch (RuntimeException e) {
                System.out.println(e.getClass().getName() + " " + Thread.holdsLock(cells));
            }
            work.run();
        }
        System.out.println(cells.total);
    }
}
