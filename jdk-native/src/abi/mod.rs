//! The edge between C and safe Rust. Thread transitions and conversions happen here, once, so that the functions
//! behind it need no `unsafe`.
//!
//! Such a function takes `&mut Thread` (or `&Thread`, if it never collects), then any [`Argument`]s, and returns any
//! [`Output`]:
//!
//! ```text
//! #[apply(export)]                  // C passes a JNIEnv first
//! fn JVM_GetNestHost(t: &mut Thread, class: ClassRef) -> Throws<ClassRef> { ... }
//!
//! #[apply(export_without_env)]      // C passes none: the thread is the current one
//! fn JVM_GC(t: &mut Thread) { ... }
//!
//! #[apply(export_leaf)]             // no thread, no transition; a leading JNIEnv is an `Unused`
//! fn JVM_FindSignal(name: &CStr) -> i32 { ... }
//! ```
//!
//! A native method that the VM supplies is a row, and is called straight from Java code, without JNI. The names in
//! a row only count the arguments. A leading `_` drops the receiver, and a static method gets no class.
//!
//! ```text
//! pub static NATIVES: &[NativeClass] = &[natives!("java/lang/Object" {
//!     "wait0"(this, millis) => wait,
//!     "close" "(J)Z"(_, address) => close,    // only for this descriptor
//! })];
//! ```
//!
//! The C caller is trusted to pass what the function declares. That trust is the whole of this module's `unsafe`.

mod arguments;
mod output;
pub mod variadic;

pub(crate) use arguments::plain_argument;
pub use arguments::{Argument, Arguments, CArray, Convention, Holder, Plain, Unused};
use cortado_runtime::Thread;
use cortado_runtime::native::{Env, SuppliedFn};
pub use macro_rules_attribute::apply;
pub use output::{Failure, Output, Returned, Settled};

/// The native methods of one boot class that the VM supplies.
pub struct NativeClass {
    pub name: &'static str,
    pub methods: &'static [NativeRow],
}

pub struct NativeRow {
    pub name: &'static str,
    /// Empty if any will do.
    pub descriptor: &'static str,
    pub function: SuppliedFn,
}

/// What runs behind the edge: it takes its arguments, and works.
pub trait Body: FnOnce(&mut Thread, &Arguments) -> Result<Settled, Failure> {}

impl<F: FnOnce(&mut Thread, &Arguments) -> Result<Settled, Failure>> Body for F {}

/// Gives a closure its parameter types, and a place where it may carry an attribute.
#[inline(always)]
pub fn body(closure: impl FnOnce(&mut Thread, &Arguments) -> Result<Settled, Failure>) -> impl Body {
    closure
}

/// For a `registerNatives` that has nothing to register.
pub fn nothing(_: &Thread) {}

/// Runs `body` in the VM for a caller in native code.
///
/// # Safety
/// `env` is the calling thread's, and `words` are the arguments that `body` takes.
#[inline(always)]
pub unsafe fn from_native(env: Env, words: &[u64], body: impl Body) -> Returned {
    // SAFETY: the caller's promise.
    let (t, arguments) = unsafe { (env.thread(), Arguments::new(words.as_ptr(), Convention::C)) };
    t.leave_native();
    let outcome = body(t, &arguments);
    let word = output::deliver(t, outcome, Convention::C);
    t.enter_native();
    Returned::new(word)
}

/// Runs `body` for a caller in Java code.
///
/// # Safety
/// `slots` are the arguments that `body` takes, and no collection has happened since they were read.
#[inline(always)]
pub unsafe fn from_java(t: &mut Thread, slots: *const u64, body: impl Body) -> u64 {
    // SAFETY: the caller's promise.
    let outcome = body(t, &unsafe { Arguments::new(slots, Convention::Java) });
    output::deliver(t, outcome, Convention::Java)
}

/// The `JNIEnv` of the calling thread.
pub fn current_env() -> Env {
    Env::current().expect("the JDK calls the VM only from attached threads")
}

/// A closure that converts one argument for each `$name`, and calls `$function` with them.
macro_rules! invoker {
    ($function:expr; _ $(, $name:ident)*) => {
        $crate::abi::body(#[inline(always)] |t, arguments| {
            arguments.skip();
            $crate::abi::invoker!(@call t arguments $function; $($name)*)
        })
    };
    ($function:expr; $($name:ident),*) => {
        $crate::abi::body(#[inline(always)] |t, _arguments| $crate::abi::invoker!(@call t _arguments $function; $($name)*))
    };
    (@call $t:ident $arguments:ident $function:expr; $($name:ident)*) => {{
        $(let mut $name = $crate::abi::Arguments::holder();)*
        $crate::abi::Output::settle($function($t, $($arguments.take($t, &mut $name)?),*))
    }};
}

macro_rules! export {
    ($(#[$meta:meta])* fn $name:ident $(<$life:lifetime>)?
        ($t:tt: $thread:ty $(, $parameter:ident: $type:ty)* $(,)?) $(-> $result:ty)? $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(env: cortado_runtime::native::Env $(, $parameter: u64)*) -> $crate::abi::Returned {
            $(#[$meta])*
            #[allow(clippy::too_many_arguments)]
            fn safe $(<$life>)? ($t: $thread $(, $parameter: $type)*) $(-> $result)? $body
            // SAFETY: the JDK passes its thread's JNIEnv, and the arguments that the function declares.
            unsafe { $crate::abi::from_native(env, &[$($parameter),*], $crate::abi::invoker!(safe; $($parameter),*)) }
        }
    };
}

macro_rules! export_without_env {
    ($(#[$meta:meta])* fn $name:ident $(<$life:lifetime>)?
        ($t:tt: $thread:ty $(, $parameter:ident: $type:ty)* $(,)?) $(-> $result:ty)? $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: u64),*) -> $crate::abi::Returned {
            $(#[$meta])*
            fn safe $(<$life>)? ($t: $thread $(, $parameter: $type)*) $(-> $result)? $body
            let env = $crate::abi::current_env();
            // SAFETY: the JDK passes the arguments that the function declares.
            unsafe { $crate::abi::from_native(env, &[$($parameter),*], $crate::abi::invoker!(safe; $($parameter),*)) }
        }
    };
}

macro_rules! export_leaf {
    ($(#[$meta:meta])* fn $name:ident ($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: u64),*) $(-> $result)? {
            $(#[$meta])*
            fn safe($($parameter: $type),*) $(-> $result)? $body
            // SAFETY: the JDK passes the arguments that the function declares.
            safe($(unsafe { $crate::abi::Plain::from_word($parameter) }.expect("the JDK passes no null here")),*)
        }
    };
}

macro_rules! natives {
    ($class:literal { $($name:literal $($descriptor:literal)? ($($parameter:tt),*) => $function:expr,)* }) => {
        $crate::abi::NativeClass {
            name: $class,
            methods: &[$($crate::abi::NativeRow {
                name: $name,
                descriptor: concat!($($descriptor)?),
                // SAFETY: the runtime passes the method's arguments, which the row matches.
                function: |t, slots| unsafe {
                    $crate::abi::from_java(t, slots, $crate::abi::invoker!($function; $($parameter),*))
                },
            }),*],
        }
    };
}

pub(crate) use {export, export_leaf, export_without_env, invoker, natives};
