// The platform beans: what each reports must move with what the program does.
// flags: -Xmx128m -Dmarker=1
// collect-every: 20000
import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.*;
import java.lang.reflect.Proxy;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import javax.management.*;
import javax.management.openmbean.CompositeData;

public class ManagementBeans {
    static final com.sun.management.ThreadMXBean THREADS = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static Object kept;

    static void check(String name, Callable<Object> action) {
        try {
            System.out.println(name + ": " + action.call());
        } catch (Exception e) {
            System.out.println(name + ": " + e.getClass().getName());
        }
    }

    static Thread startAndAwait(Thread.State state, Runnable body) throws InterruptedException {
        Thread thread = new Thread(body, "worker " + state);
        thread.setDaemon(true);
        thread.start();
        while (thread.getState() != state) Thread.sleep(1);
        return thread;
    }

    static void holdAndPark(Object monitor, Lock lock, Object blocker) {
        lock.lock();
        synchronized (monitor) {
            while (true) LockSupport.park(blocker);
        }
    }

    static void threads() throws Exception {
        Object monitor = new StringBuilder();
        long started = THREADS.getTotalStartedThreadCount();
        THREADS.setThreadContentionMonitoringEnabled(true);
        Thread holder = startAndAwait(Thread.State.WAITING, () -> holdAndPark(monitor, new ReentrantLock(), new BitSet()));
        Thread blocked = startAndAwait(Thread.State.BLOCKED, () -> { synchronized (monitor) { kept = monitor; } });
        check("started", () -> THREADS.getTotalStartedThreadCount() - started >= 2);
        for (ThreadInfo info : THREADS.getThreadInfo(new long[] {holder.getId(), blocked.getId()}, true, false)) {
            check(info.getThreadName(), () -> Arrays.asList(info.getThreadState(), info.getLockInfo().getClassName(), info.getLockOwnerName(), info.isDaemon()));
            for (MonitorInfo held : info.getLockedMonitors()) check("holds", () -> held.getClassName() + " in " + held.getLockedStackFrame().getMethodName());
        }
        check("blocked", () -> THREADS.getThreadInfo(blocked.getId()).getBlockedCount() >= 1 && THREADS.getThreadInfo(blocked.getId()).getBlockedTime() >= 0);
        check("waited", () -> THREADS.getThreadInfo(holder.getId()).getWaitedCount() >= 1);
        check("depths", () -> THREADS.getThreadInfo(holder.getId()).getStackTrace().length + " " + THREADS.getThreadInfo(holder.getId(), 2).getStackTrace().length);
        check("dump has main", () -> Arrays.stream(THREADS.dumpAllThreads(true, true)).anyMatch(info -> info.getThreadName().equals("main")));
        check("absent", () -> THREADS.getThreadInfo(1L << 40) + " " + THREADS.getThreadAllocatedBytes(1L << 40));
        check("bad id", () -> THREADS.getThreadInfo(0));
        check("no deadlock", THREADS::findDeadlockedThreads);
        check("times", () -> THREADS.getThreadCpuTime(holder.getId()) > 0 && THREADS.getCurrentThreadUserTime() >= 0);
        check("allocated", () -> {
            long before = THREADS.getCurrentThreadAllocatedBytes();
            for (int i = 0; i < 100; i++) kept = new byte[100_000];
            return (THREADS.getCurrentThreadAllocatedBytes() - before) / 1_000_000;
        });
        check("of others", () -> {
            long[] ids = {holder.getId(), 1L << 40, holder.getId()};
            long[] sizes = THREADS.getThreadAllocatedBytes(ids), times = THREADS.getThreadCpuTime(ids);
            return List.of(sizes[0] == THREADS.getThreadAllocatedBytes(ids[0]), sizes[1], sizes[2] > 0, times[0] > 0, times[1], times[2] > 0);
        });
        check("peak", () -> { THREADS.resetPeakThreadCount(); return THREADS.getPeakThreadCount() == THREADS.getThreadCount(); });
    }

    static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
    }

    static void memory() {
        MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
        check("count rises", () -> { long before = collections(); System.gc(); return collections() > before; });
        check("usage follows live data", () -> {
            kept = new byte[30 << 20];
            System.gc();
            long with = memory.getHeapMemoryUsage().getUsed();
            kept = null;
            System.gc();
            return with - memory.getHeapMemoryUsage().getUsed() > 25 << 20;
        });
        check("limit", () -> memory.getHeapMemoryUsage().getMax() >> 20);
        check("outside the heap", () -> memory.getNonHeapMemoryUsage().getUsed() > 0);
        check("pools", () -> ManagementFactory.getMemoryPoolMXBeans().stream().allMatch(pool ->
            pool.getUsage().getUsed() <= pool.getPeakUsage().getUsed() && pool.getMemoryManagerNames().length > 0));
        check("collection notice", () -> {
            BlockingQueue<GarbageCollectionNotificationInfo> notices = new LinkedBlockingQueue<>();
            for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
                NotificationListener listener = (notice, unused) -> notices.add(GarbageCollectionNotificationInfo.from((CompositeData) notice.getUserData()));
                ((NotificationEmitter) collector).addNotificationListener(listener, null, null);
            }
            System.gc();
            GarbageCollectionNotificationInfo notice = notices.take();
            while (!notice.getGcCause().equals("System.gc()")) notice = notices.take();
            return notice.getGcAction() + " " + (notice.getGcInfo().getId() > 0) + " " + notice.getGcInfo().getMemoryUsageAfterGc().isEmpty();
        });
        check("threshold notice", () -> {
            BlockingQueue<String> notices = new LinkedBlockingQueue<>();
            ((NotificationEmitter) memory).addNotificationListener((notice, unused) -> notices.add(notice.getType()), null, null);
            for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
                if (pool.isCollectionUsageThresholdSupported()) pool.setCollectionUsageThreshold(1);
            }
            System.gc();
            return notices.take();
        });
    }

    static void others() {
        ClassLoadingMXBean classes = ManagementFactory.getClassLoadingMXBean();
        check("classes", () -> {
            long before = classes.getTotalLoadedClassCount();
            kept = Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, (proxy, method, arguments) -> null);
            return classes.getTotalLoadedClassCount() > before;
        });
        RuntimeMXBean runtime = ManagementFactory.getRuntimeMXBean();
        check("arguments", () -> runtime.getInputArguments().subList(0, 2));
        check("start", () -> runtime.getStartTime() <= System.currentTimeMillis() && runtime.getUptime() >= 0);
        HotSpotDiagnosticMXBean diagnostic = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        for (String flag : List.of("MaxHeapSize", "UseCompressedOops", "ObjectAlignmentInBytes", "MaxRAMPercentage", "Nonsense")) {
            check(flag, () -> diagnostic.getVMOption(flag).getValue());
        }
        check("origin", () -> diagnostic.getVMOption("MaxHeapSize").getOrigin());
        check("read-only flag", () -> { diagnostic.setVMOption("MaxHeapSize", "1"); return null; });
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        check("every attribute", () -> {
            int read = 0;
            for (ObjectName name : server.queryNames(new ObjectName("java.lang:*"), null)) {
                read += server.getAttributes(name, Arrays.stream(server.getMBeanInfo(name).getAttributes()).map(MBeanAttributeInfo::getName).toArray(String[]::new)).size();
            }
            return read > 100;
        });
    }

    static String command(String operation, String... arguments) throws JMException {
        ObjectName bean = new ObjectName("com.sun.management:type=DiagnosticCommand");
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        if (arguments.length == 0) return (String) server.invoke(bean, operation, null, null);
        return (String) server.invoke(bean, operation, new Object[] {arguments}, new String[] {String[].class.getName()});
    }

    static void commands() throws Exception {
        ObjectName bean = new ObjectName("com.sun.management:type=DiagnosticCommand");
        Map<String, MBeanOperationInfo> operations = new HashMap<>();
        for (MBeanOperationInfo it : ManagementFactory.getPlatformMBeanServer().getMBeanInfo(bean).getOperations()) operations.put(it.getName(), it);
        for (String name : List.of("gcRun", "gcHeapInfo", "gcClassHistogram", "gcHeapDump", "threadPrint", "vmFlags",
                "vmNativeMemory", "vmSetFlag", "vmSystemProperties", "vmUptime", "vmVersion", "managementagentStartLocal", "help")) {
            check(name, () -> operations.containsKey(name) ? operations.get(name).getSignature().length + " parameters" : "absent");
        }
        for (String[] place : new String[][] {{"threadPrint", "-l"}, {"vmSetFlag", "flag name", "name"}}) {
            Descriptor all = (Descriptor) operations.get(place[0]).getDescriptor().getFieldValue("dcmd.arguments");
            Descriptor one = (Descriptor) Arrays.stream(place).map(all::getFieldValue).filter(Objects::nonNull).findFirst().get();
            check(place[0], () -> Arrays.toString(one.getFieldValues("dcmd.arg.type", "dcmd.arg.isOption", "dcmd.arg.isMandatory", "dcmd.arg.position")));
        }
        check("threads", () -> command("threadPrint", "-l").contains("ManagementBeans.commands"));
        check("properties", () -> command("vmSystemProperties").contains("marker=1"));
        check("collection", () -> { long before = collections(); return command("gcRun") + (collections() > before); });
        check("unknown argument", () -> {
            try {
                return command("threadPrint", "-nonsense");
            } catch (RuntimeMBeanException e) {
                return e.getCause().getClass();
            }
        });
    }

    public static void main(String[] args) throws Exception {
        threads();
        others();
        commands();
        memory();
    }
}
