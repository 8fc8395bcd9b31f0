// Closing a shared arena while other threads read it must end their reads with an exception, not a crash.
// jdk: 25
// collect-every: 100000
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.concurrent.CountDownLatch;

public class SharedArenas {
    static volatile long sink;

    static void readUntilClosed(MemorySegment segment, CountDownLatch reading) {
        try {
            while (true) {
                long sum = 0;
                for (int i = 0; i < 1000; i++) sum += segment.getAtIndex(ValueLayout.JAVA_INT, i);
                sink = sum;
                reading.countDown();
            }
        } catch (IllegalStateException e) {
            System.out.println(e.getMessage());
        }
    }

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 3; round++) {
            // Large enough for the C library to unmap it.
            Arena arena = Arena.ofShared();
            MemorySegment segment = arena.allocate(33 << 20);
            CountDownLatch reading = new CountDownLatch(20);
            Thread reader = new Thread(() -> readUntilClosed(segment, reading));
            reader.start();
            reading.await();
            arena.close();
            reader.join();
        }
    }
}
