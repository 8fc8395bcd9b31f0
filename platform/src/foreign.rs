//! Calls to C functions whose signatures are known only at run time.

use std::ffi::c_void;

use libffi::middle::{Cif, Type};

use crate::Addr;

/// The C type of an argument or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the types")]
pub enum ForeignType {
    Void,
    U8,
    I8,
    U16,
    I16,
    I32,
    I64,
    F32,
    F64,
    Pointer,
}

impl ForeignType {
    fn to_libffi(self) -> Type {
        match self {
            ForeignType::Void => Type::void(),
            ForeignType::U8 => Type::u8(),
            ForeignType::I8 => Type::i8(),
            ForeignType::U16 => Type::u16(),
            ForeignType::I16 => Type::i16(),
            ForeignType::I32 => Type::i32(),
            ForeignType::I64 => Type::i64(),
            ForeignType::F32 => Type::f32(),
            ForeignType::F64 => Type::f64(),
            ForeignType::Pointer => Type::pointer(),
        }
    }
}

/// A signature, prepared once for any number of calls.
#[derive(Debug)]
pub struct ForeignSignature {
    interface: Cif,
    arity: usize,
}

// SAFETY: a prepared interface is never written again, and owns all that it points to.
unsafe impl Send for ForeignSignature {}
// SAFETY: as above.
unsafe impl Sync for ForeignSignature {}

impl ForeignSignature {
    /// Prepares calls with these types.
    pub fn new(arguments: &[ForeignType], result: ForeignType) -> ForeignSignature {
        let interface = Cif::new(arguments.iter().map(|argument| argument.to_libffi()), result.to_libffi());
        ForeignSignature { interface, arity: arguments.len() }
    }

    /// Calls `function`. Each value sits in the low bytes of its word, floating-point ones as bits. A narrow integer
    /// result comes back extended according to its sign.
    ///
    /// # Safety
    /// `function` must have this signature, and be safe to call with these arguments.
    pub unsafe fn call(&self, function: Addr, arguments: &[u64]) -> u64 {
        assert_eq!(arguments.len(), self.arity);
        let mut pointers: smallvec::SmallVec<[*mut c_void; 12]> =
            arguments.iter().map(|argument| Addr::of(argument).as_ptr()).collect();
        let mut result = 0u64;
        // SAFETY: there is a pointer for each argument, and a word holds any result; the rest is the caller's promise.
        unsafe {
            let function = std::mem::transmute::<Addr, Option<unsafe extern "C" fn()>>(function);
            libffi::raw::ffi_call(
                self.interface.as_raw_ptr(),
                function,
                (&raw mut result).cast(),
                pointers.as_mut_ptr(),
            );
        }
        result
    }
}
