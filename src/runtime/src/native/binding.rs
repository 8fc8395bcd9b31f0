//! Finding the code of a native method.
//!
//! The VM's own implementation comes first. Next is what `RegisterNatives` gave. Last are the method's two symbols:
//! in libjava for a boot class, and then in the libraries that the class's loader has loaded, and in those of
//! agents.

use std::cell::Cell;
use std::ffi::CString;
use std::mem::offset_of;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use cortado_classfile::{MethodDescriptor, jni_name};
use cortado_platform::Addr;
use cortado_platform::foreign::ForeignSignature;
use cortado_platform::library::Library;

use super::{Parameter, call, env};
use crate::debugging::{self, Detail, Event};
use crate::jdk::errors;
use crate::jdk::lang::ClassLoader;
use crate::{Arg, Method, MethodRef, Thread, Throws, fatal, jdk};

/// A native method that the VM implements. It takes the argument slots of a Java call, returns the result register,
/// and leaves any exception pending.
pub type SuppliedFn = unsafe fn(&mut Thread, *const u64) -> u64;

/// A method's [`Crossing`], once it has one.
#[derive(Default)]
pub struct Binding(AtomicPtr<Crossing>);

impl Binding {
    /// From the start of the `Method`.
    pub const OFFSET: usize = offset_of!(Method, native.0);
}

/// How a method is called across JNI, in either direction.
pub struct Crossing {
    /// The C function of a native method, or 0.
    code: AtomicUsize,
    /// Calls of that function through the general entry. Threads may lose each other's counts.
    pub(super) calls: AtomicU32,
    pub(super) supplied: Option<SuppliedFn>,
    /// Without the receiver.
    pub parameters: Box<[Parameter]>,
    /// For a native method whose arguments do not all fit in registers.
    pub(super) foreign: Option<ForeignSignature>,
}

impl Method {
    #[inline]
    pub fn crossing(&self) -> &'static Crossing {
        // SAFETY: the pointer is null or to a value that the method's domain owns.
        unsafe { self.native.0.load(Acquire).as_ref() }.unwrap_or_else(|| self.make_crossing())
    }

    #[cold]
    fn make_crossing(&self) -> &'static Crossing {
        let types: Vec<_> = MethodDescriptor(self.descriptor()).parameters().map(|it| it.basic()).collect();
        let parameters = call::route(self, &types);
        let may_be_supplied = self.flags.is_native() && self.holder().loader().is_boot();
        let supplied = env::host().filter(|_| may_be_supplied).and_then(|host| (host.supplied)(self));
        let is_c = self.flags.is_native() && supplied.is_none();
        let foreign = is_c.then(|| call::foreign_signature(&types, self.result_type)).flatten();
        let made = self.holder().domain.own(Crossing {
            code: AtomicUsize::new(0),
            calls: AtomicU32::new(0),
            supplied,
            parameters,
            foreign,
        });
        let _ =
            self.native.0.compare_exchange(std::ptr::null_mut(), std::ptr::from_ref(made).cast_mut(), AcqRel, Acquire);
        self.crossing()
    }
}

impl Crossing {
    /// A `u64`.
    pub const CODE_OFFSET: usize = offset_of!(Crossing, code);

    /// Sets the C function. With `None`, the next call looks for one again.
    pub fn register(&self, code: Option<Addr>) {
        self.code.store(code.map_or(0, Addr::get), Relaxed);
    }

    /// Sets the C function, or the one that an agent puts in its place.
    pub fn bind(&self, t: &mut Thread, method: MethodRef, code: Addr) -> Addr {
        let code = Cell::new(code);
        debugging::post(t, Event::NativeMethodBind, &[Detail::Method(method), Detail::Replaceable(&code)]);
        self.register(Some(code.get()));
        code.get()
    }

    pub(crate) fn is_supplied(&self) -> bool {
        self.supplied.is_some()
    }

    #[inline]
    pub(super) fn code(&self, t: &mut Thread, method: MethodRef) -> Throws<Addr> {
        match self.code.load(Relaxed) {
            0 => self.link(t, method),
            code => Ok(Addr::new(code)),
        }
    }

    #[cold]
    fn link(&self, t: &mut Thread, method: MethodRef) -> Throws<Addr> {
        let unwrapped = debugging::listener().map(|agents| agents.strip_prefixes(method.name()));
        let names = [method.name()].into_iter().chain(unwrapped.filter(|&name| name != method.name()));
        for symbol in
            names.flat_map(|name| jni_name::symbols(method.holder().name(), name, method.descriptor())).flatten()
        {
            if let Some(code) = find_symbol(t, method, &symbol)? {
                crate::log!(Debug, "jni,resolve", "[Dynamic-linking native method {method} ... JNI]");
                return Ok(self.bind(t, method, code));
            }
        }
        let cause = env::observer().map(|observer| format!(": {}", observer.explain_unlinked(method)));
        Err(t.throw(&errors::UnsatisfiedLinkError, format_args!("'{}'{}", method.text(), cause.unwrap_or_default())))
    }
}

fn find_symbol(t: &mut Thread, method: MethodRef, symbol: &str) -> Throws<Option<Addr>> {
    let class = method.holder();
    let in_c = CString::new(symbol).expect("a mangled name is letters and digits");
    if class.loader().is_boot()
        && let Some(code) = libjava().symbol(&in_c)
    {
        return Ok(Some(code));
    }
    let loader = class.loader().object(t).map(|loader| loader.root(t));
    let (loader, symbol) = (Arg::Ref(loader.as_ref()), t.new_string(symbol)?);
    let found = if ClassLoader::findNative.exists() {
        ClassLoader::findNative.call(t, &[loader, (&symbol).into()])?
    } else {
        let (mirror, name) = (class.mirror(t).root(t), t.new_string_from_mutf8(method.name())?);
        ClassLoader::findNativeFor.call(t, &[loader, (&mirror).into(), (&symbol).into(), (&name).into()])?
    };
    Ok(Some(Addr::new(found.long() as usize))
        .filter(|code| !code.is_null())
        .or_else(|| debugging::listener()?.find_symbol(&in_c)))
}

/// The library that holds the natives of the core classes, which run before Java code can load one.
pub fn libjava() -> Library {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    *LIBRARY.get_or_init(|| {
        jdk::open_library("libjava.so").unwrap_or_else(|error| fatal(format_args!("cannot load libjava: {error}")))
    })
}
