//! What the table says about one JNI function. The unchecked table takes only `entry`; the checker and the tracer
//! work from the rest.

use cortado_classfile::BasicType;

#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    /// The address of the unchecked function.
    pub entry: usize,
    /// Without the `JNIEnv`.
    pub parameters: &'static [(&'static str, Type)],
    pub result: Type,
    /// The type in its name, as in `GetIntField`; otherwise `Void`.
    pub element: BasicType,
    pub role: Role,
    /// Whether it may be called with an exception pending.
    pub cleans_up: bool,
    /// Whether it may fail for lack of memory.
    pub allocates: bool,
}

/// What a parameter must be, or a result is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Type {
    Void,
    /// A value of the row's `element` type.
    Element,
    Boolean,
    Int,
    Long,
    /// An `int` that is not negative.
    Size,
    /// 0, `JNI_COMMIT` or `JNI_ABORT`.
    Mode,
    /// 0 for success.
    Status,

    /// Any reference, or null.
    Nullable,
    Object,
    Class,
    String,
    Throwable,
    /// A class loader, or null.
    Loader,
    Executable,
    ReflectedField,
    Array,
    /// An array of the row's `element` type.
    TypedArray,
    PrimitiveArray,
    /// A new global or weak global reference.
    Global,

    MethodId,
    FieldId,
    /// A `va_list`, or an array of `jvalue`.
    Arguments,
    /// Modified UTF-8.
    Text,
    NullableText,
    /// Modified UTF-8 with slashes.
    ClassName,
    /// A pointer that may be null.
    Pointer,
    /// A pointer that may be null only if the `length` parameter is 0.
    Buffer,
}

/// What a function does that the checker must follow.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    Plain,
    /// It collects its arguments and calls the next function of the table, which takes a `va_list`.
    Variadic,
    Call(Dispatch, Form),
    Field {
        is_static: bool,
    },
    Reflect,
    FindMember,
    DefineClass,
    NewObjectArray,
    ThrowNew,
    Register,
    SetRegion,
    DirectBuffer,
    /// It tells whether an exception is pending, or clears it.
    Inspect,
    Acquire(Loan),
    Release(Loan),
    DeleteLocal,
    DeleteGlobal,
    DeleteWeak,
    /// It accepts any bits as a reference.
    Classify,
    PushFrame,
    PopFrame,
    EnsureCapacity,
    MonitorEnter,
    MonitorExit,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Dispatch {
    Virtual,
    Nonvirtual,
    Static,
    Construct,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Form {
    List,
    Array,
}

/// A kind of memory that the VM lends to native code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Loan {
    Elements,
    CriticalElements,
    Chars,
    CriticalChars,
    Utf,
}
