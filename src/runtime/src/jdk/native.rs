//! The classes that JNI and the VM's small natives depend on.

super::jdk_table! {
    NativeLibraries = "jdk/internal/loader/NativeLibraries" {
        method getFromClass: "()Ljava/lang/Class;";
    }
    Executable = "java/lang/reflect/Executable" {}
    Buffer = "java/nio/Buffer" {
        field address: i64;
        field capacity: i32;
    }
    DirectBuffer = "sun/nio/ch/DirectBuffer" {}
    DirectByteBuffer = "java/nio/DirectByteBuffer" {
        method with_int_capacity as "<init>": "(JI)V", in 17..=17;
        method with_long_capacity as "<init>": "(JJ)V", in 21..=25;
    }
    AssertionStatusDirectives = "java/lang/AssertionStatusDirectives" {
        field classes: Object;
        field classEnabled: Object;
        field packages: Object;
        field packageEnabled: Object;
        field deflt: bool;
    }
    Properties = "java/util/Properties" {
        method setProperty: "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/Object;";
    }
}
