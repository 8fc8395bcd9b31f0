//! The classes that loading, linking and boot depend on.

super::jdk_table! {
    JavaObject = "java/lang/Object" {
        method clone: "()Ljava/lang/Object;";
    }
    Cloneable = "java/lang/Cloneable" {}
    Serializable = "java/io/Serializable" {}
    String = "java/lang/String" {
        field value: Object;
        field coder: i8;
        field hash: i32;
    }
    Class = "java/lang/Class" {
        field name: Object;
        field module: Object;
        field classLoader: Object;
        field classData: Object;
        field componentType: Object;
        field classRedefinedCount: i32;
        field modifiers: u16, in 25..=25;
        field primitive: bool, in 25..=25;
        /// Declared from 25 on.
        injected protectionDomain: Object;
        /// Declared from 25 on.
        injected signers: Object;
        /// The address of the `Class`.
        injected vm_class: i32;
        /// In bytes, with the statics.
        injected vm_size: i32;
        /// How many references the statics start with.
        injected vm_static_references: i32;
    }
    ClassLoader = "java/lang/ClassLoader" {
        field parent: Object;
        field name: Object;
        field nameAndId: Object;
        field unnamedModule: Object;
        field parallelLockMap: Object;
        field classLoaderValueMap: Object;
        /// The address of the `Loader`, once it has one.
        injected vm_loader: i64;
        method loadClass: "(Ljava/lang/String;)Ljava/lang/Class;";
        method checkPackageAccess: "(Ljava/lang/Class;Ljava/security/ProtectionDomain;)V", in 17..=21;
        method getSystemClassLoader: "()Ljava/lang/ClassLoader;";
        method getNamedPackage: "(Ljava/lang/String;Ljava/lang/Module;)Ljava/lang/NamedPackage;";
        method findNative: "(Ljava/lang/ClassLoader;Ljava/lang/String;)J", in 17..=21;
        method findNativeFor as "findNative":
            "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J", in 25..=25;
    }
    PlatformClassLoader = "jdk/internal/loader/ClassLoaders$PlatformClassLoader" {}
    AppClassLoader = "jdk/internal/loader/ClassLoaders$AppClassLoader" {}
    /// Holds one generated reflection accessor, whose names resolve in its parent.
    DelegatingClassLoader = "jdk/internal/reflect/DelegatingClassLoader" {}
    Module = "java/lang/Module" {
        field name: Object;
        field loader: Object;
        /// The address of the VM's `Module`, once it has one.
        injected vm_module: i64;
    }
    System = "java/lang/System" {
        field bootLayer: Object;
        field security: Object, in 17..=21;
        method initPhase1: "()V";
        method initPhase2: "(ZZ)I";
        method initPhase3: "()V";
        method clearProperty: "(Ljava/lang/String;)Ljava/lang/String;";
    }
    UnsafeConstants = "jdk/internal/misc/UnsafeConstants" {
        field ADDRESS_SIZE0: i32;
        field PAGE_SIZE: i32;
        field UNALIGNED_ACCESS: bool;
    }
    Throwable = "java/lang/Throwable" {
        field backtrace: Object;
        field depth: i32;
        field detailMessage: Object;
        field cause: Object;
        field stackTrace: Object;
        method getStackTrace: "()[Ljava/lang/StackTraceElement;";
        method printStackTrace: "()V";
    }
    ExceptionInInitializerError = "java/lang/ExceptionInInitializerError" {
        method new as "<init>": "(Ljava/lang/Throwable;)V";
    }
}
