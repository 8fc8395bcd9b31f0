//! The classes behind the management beans.

super::jdk_table! {
    MemoryUsage = "java/lang/management/MemoryUsage" {
        method new as "<init>": "(JJJJ)V";
    }
    ThreadInfo = "java/lang/management/ThreadInfo" {
        method new as "<init>": "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;\
            [Ljava/lang/Object;[I[Ljava/lang/Object;)V";
    }
    PoolBean = "java/lang/management/MemoryPoolMXBean" {}
    ManagerBean = "java/lang/management/MemoryManagerMXBean" {}
    Pool = "sun/management/MemoryPoolImpl" {
        method new as "<init>": "(Ljava/lang/String;ZJJ)V";
    }
    Manager = "sun/management/MemoryManagerImpl" {
        method new as "<init>": "(Ljava/lang/String;)V";
    }
    /// For an image without the module `jdk.management`.
    PlainCollector = "sun/management/GarbageCollectorImpl" {
        method new as "<init>": "(Ljava/lang/String;)V";
    }
    Collector = "com/sun/management/internal/GarbageCollectorExtImpl" {
        method new as "<init>": "(Ljava/lang/String;)V";
        method getGcInfoBuilder: "()Lcom/sun/management/internal/GcInfoBuilder;";
        method createGCNotification: "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";
    }
    GcInfo = "com/sun/management/GcInfo" {
        method new as "<init>": "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
            [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    }
    Sensor = "sun/management/Sensor" {
        method trigger: "(ILjava/lang/management/MemoryUsage;)V";
        method clear: "()V";
    }
    /// Serves the beans to other processes.
    Agent = "jdk/internal/agent/Agent" {
        method startAgent: "()V";
        method startLocalManagementAgent: "()V";
    }
    ThreadDumper = "jdk/internal/vm/ThreadDumper" {
        method dumpThreads: "(Ljava/lang/String;Z)[B", in 21..=25;
        method dumpThreadsToJson: "(Ljava/lang/String;Z)[B", in 21..=25;
    }
}
