//! Threads, virtual threads, signals and shutdown.

super::jdk_table! {
    JavaThread = "java/lang/Thread" {
        /// The address of the thread's port while it is alive.
        field eetop: i64;
        field name: Object;
        field tid: i64;
        field interrupted: bool;
        field parkBlocker: Object;
        field contextClassLoader: Object;
        field threadStatus: i32, in 17..=17;
        field daemon: bool, in 17..=17;
        field priority: i32, in 17..=17;
        field stackSize: i64, in 17..=17;
        field group: Object, in 17..=17;
        field stillborn: bool, in 17..=17;
        field holder: Object, in 21..=25;
        method named as "<init>": "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
        method unnamed as "<init>": "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V";
        method run: "()V";
        method dispatchUncaughtException: "(Ljava/lang/Throwable;)V";
        method exit: "()V";
    }
    FieldHolder = "java/lang/Thread$FieldHolder" {
        field threadStatus: i32, in 21..=25;
        field daemon: bool, in 21..=25;
        field priority: i32, in 21..=25;
        field stackSize: i64, in 21..=25;
        field group: Object, in 21..=25;
    }
    ThreadGroup = "java/lang/ThreadGroup" {
        method system as "<init>": "()V";
        method child as "<init>": "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
        method add: "(Ljava/lang/Thread;)V", in 17..=17;
    }
    VirtualThread = "java/lang/VirtualThread" {}
    Shutdown = "java/lang/Shutdown" {
        method shutdown: "()V";
    }
    Signal = "jdk/internal/misc/Signal" {
        method dispatch: "(I)V";
    }
}
