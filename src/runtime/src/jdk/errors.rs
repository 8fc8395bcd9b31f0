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
        BootstrapMethodError
        ClassCastException
        ClassCircularityError
        ClassFormatError
        ClassNotFoundException
        CloneNotSupportedException
        Error
        ExceptionInInitializerError
        IllegalAccessError
        IllegalAccessException
        IllegalArgumentException
        IllegalCallerException
        IllegalMonitorStateException
        IllegalStateException
        IllegalThreadStateException
        IncompatibleClassChangeError
        IndexOutOfBoundsException
        InstantiationError
        InstantiationException
        InternalError
        InterruptedException
        LinkageError
        NegativeArraySizeException
        NoClassDefFoundError
        NoSuchFieldError
        NoSuchFieldException
        NoSuchMethodError
        NoSuchMethodException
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
