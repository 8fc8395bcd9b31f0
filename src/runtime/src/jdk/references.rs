//! `java.lang.ref`.

super::jdk_table! {
    Reference = "java/lang/ref/Reference" {
        field referent: Object;
        field next: Object;
        field discovered: Object;
    }
    SoftReference = "java/lang/ref/SoftReference" {
        field clock: i64;
        field timestamp: i64;
    }
    Finalizer = "java/lang/ref/Finalizer" {
        method register: "(Ljava/lang/Object;)V";
        method runFinalization: "()V";
    }
}
