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
        field cont: Object, in 21..=25;
        field scopedValueBindings: Object, in 21..=25;
        field inheritedAccessControlContext: Object, in 17..=21;
        method named as "<init>": "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
        method unnamed as "<init>": "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V";
        method run: "()V";
        method dispatchUncaughtException: "(Ljava/lang/Throwable;)V";
        method exit: "()V";
        method interrupt: "()V";
    }
    FieldHolder = "java/lang/Thread$FieldHolder" {
        field threadStatus: i32, in 21..=25;
        field daemon: bool, in 21..=25;
        field priority: i32, in 21..=25;
        field stackSize: i64, in 21..=25;
        field group: Object, in 21..=25;
    }
    ThreadGroup = "java/lang/ThreadGroup" {
        field parent: Object;
        field name: Object;
        field maxPriority: i32;
        field daemon: bool;
        field groups: Object;
        field weaks: Object, in 21..=25;
        method system as "<init>": "()V";
        method child as "<init>": "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
        method add: "(Ljava/lang/Thread;)V", in 17..=17;
    }
    VirtualThread = "java/lang/VirtualThread" {
        field state: i32, in 21..=25;
        field continuation as "cont": Object, in 21..=25;
        field carrierThread: Object, in 21..=25;
        field next: Object, in 25..=25;
        field onWaitingList: bool, in 25..=25;
        field notified: bool, in 25..=25;
        field timeout: i64, in 25..=25;
    }
    Continuation = "jdk/internal/vm/Continuation" {
        field tail: Object, in 21..=25;
        field done: bool, in 21..=25;
        method doYield: "()I", in 21..=25;
        method enter: "(Ljdk/internal/vm/Continuation;Z)V", in 21..=25;
    }
    StackChunk = "jdk/internal/vm/StackChunk" {
        field bottom: i32, in 21..=25;
        injected vm_words: Object;
        injected vm_references: Object;
        injected vm_offset_count: i32;
        injected vm_reference_count: i32;
        /// In which all the frames' code was valid, or -1.
        injected vm_epoch: i64;
        injected vm_monitors: i32;
        /// The object whose lock the thread needs before it goes on. The next three are its claim.
        injected vm_awaited: Object;
        injected vm_ticket: i64;
        injected vm_recursions: i32;
        injected vm_gave_up: bool;
    }
    ScopedValueCarrier = "java/lang/ScopedValue$Carrier" {}
    OwnableSynchronizer = "java/util/concurrent/locks/AbstractOwnableSynchronizer" {
        field owner as "exclusiveOwnerThread": Object;
    }
    ThreadSnapshot = "jdk/internal/vm/ThreadSnapshot" {
        field name: Object, in 25..=25;
        field threadStatus: i32, in 25..=25;
        field carrierThread: Object, in 25..=25;
        field stackTrace: Object, in 25..=25;
        field locks: Object, in 25..=25;
        field blockerTypeOrdinal: i32, in 25..=25;
        field blockerObject: Object, in 25..=25;
    }
    ThreadLock = "jdk/internal/vm/ThreadSnapshot$ThreadLock" {
        field depth: i32, in 25..=25;
        field obj: Object, in 25..=25;
    }
    Shutdown = "java/lang/Shutdown" {
        method shutdown: "()V";
    }
    Signal = "jdk/internal/misc/Signal" {
        method dispatch: "(I)V";
    }
}
