//! The throwables that the VM raises, as in `t.throw(&errors::NoSuchFieldError, name)`.

use super::JdkClass;

macro_rules! throwables {
    ($($package:literal: $($name:ident)*;)*) => {$($(
        #[allow(non_upper_case_globals)]
        pub static $name: JdkClass = JdkClass::new(concat!($package, "/", stringify!($name)), &[]);
    )*)*};
}

throwables! {
    "java/lang":
        AbstractMethodError
        ArithmeticException
        ArrayIndexOutOfBoundsException
        ArrayStoreException
        ClassCastException
        BootstrapMethodError
        ClassCircularityError
        ClassFormatError
        ClassNotFoundException
        CloneNotSupportedException
        Error
        ExceptionInInitializerError
        IllegalAccessError
        IllegalAccessException
        IllegalArgumentException
        IllegalMonitorStateException
        IllegalStateException
        IllegalThreadStateException
        IncompatibleClassChangeError
        InstantiationError
        InstantiationException
        InternalError
        InterruptedException
        LinkageError
        NegativeArraySizeException
        NoClassDefFoundError
        NoSuchFieldError
        NoSuchMethodError
        NullPointerException
        OutOfMemoryError
        RuntimeException
        SecurityException
        StackOverflowError
        StringIndexOutOfBoundsException
        UnsatisfiedLinkError
        UnsupportedClassVersionError
        UnsupportedOperationException
        VerifyError
        VirtualMachineError;
    "java/io": IOException;
}
