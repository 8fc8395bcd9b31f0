// A thread that has been joined is no longer counted.
import java.lang.management.*;

public class ThreadCounts {
    public static void main(String[] args) throws Exception {
        ThreadMXBean bean = ManagementFactory.getThreadMXBean();
        int live = bean.getThreadCount(), daemons = bean.getDaemonThreadCount(), stale = 0;
        for (int round = 0; round < 300; round++) {
            Thread thread = new Thread(() -> {});
            thread.setDaemon(round % 2 == 0);
            thread.start();
            thread.join();
            if (bean.getThreadCount() > live || bean.getDaemonThreadCount() > daemons) stale++;
        }
        System.out.println("counted after its end: " + stale);
    }
}
