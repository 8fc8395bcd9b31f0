//! Whether compilers may fold the `static final` fields of a class.
//!
//! Old class files may set them outside the initializer. And test frameworks patch them through `Unsafe` or JNI, which
//! the language does not allow for, but which works on other VMs until the code is hot. Here saved code may be running
//! from a method's second call, so a patch discards the code that may hold the old value.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use cortado_classfile::{Instruction, Opcode};

use super::ConstantPool;
use super::members::STRICT_FINALS_VERSION;
use crate::{Field, Thread, speculation};

#[derive(Default)]
pub(super) struct FinalStatics {
    set_by_bytecode: OnceLock<bool>,
    /// Whether a compiler or saved code has asked for a value.
    folded: AtomicBool,
    patched: AtomicBool,
}

impl ConstantPool {
    /// Whether none of the fields has been patched. If so, code is taken to hold their values from now on.
    pub(crate) fn rely_on_final_statics(&self) -> bool {
        if !self.final_statics.folded.load(SeqCst) {
            self.final_statics.folded.store(true, SeqCst);
        }
        !self.final_statics.patched.load(SeqCst)
    }

    fn sets_final_statics_later(&self) -> bool {
        let sets_final = |instruction: Instruction<'_>| {
            instruction.opcode == Opcode::Putstatic && {
                let member = self.file.pool().member_ref(instruction.cp_index());
                self.holder().declared_field(member.name, member.descriptor).is_some_and(|field| field.flags.is_final())
            }
        };
        let scan = || {
            let others = self.file.methods().filter(|method| method.name() != b"<clinit>");
            others.filter_map(|method| method.code()).flat_map(|code| code.instructions()).any(sets_final)
        };
        self.file.major_version() < STRICT_FINALS_VERSION && *self.final_statics.set_by_bytecode.get_or_init(scan)
    }
}

impl Field {
    fn is_final_static(&self) -> bool {
        self.flags.is_static() && self.flags.is_final()
    }

    /// Whether this is a `static final` field that keeps its value once its class is initialized. Only compilers ask.
    pub fn is_set_once(&self) -> bool {
        let stays = |pool: &ConstantPool| !pool.sets_final_statics_later() && pool.rely_on_final_statics();
        self.is_final_static() && self.holder().pool().is_none_or(stays)
    }

    /// Whether a patch of this field is looked for. The library's own are not watched.
    pub fn may_be_patched(&self) -> bool {
        self.is_final_static() && !self.holder().loader().is_boot()
    }

    /// Comes before a write that ignores `final`.
    pub fn expect_patch(&self, t: &mut Thread) {
        let pool = self.holder().pool().filter(|_| self.may_be_patched());
        let Some(FinalStatics { folded, patched, .. }) = pool.map(|pool| &pool.final_statics) else { return };
        if !patched.swap(true, SeqCst) && folded.load(SeqCst) {
            speculation::finals_patched(t, self.holder());
        }
    }
}
