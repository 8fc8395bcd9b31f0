//! Where each kind of call wants its arguments.

use cortado_templates::masm::{ARGUMENTS, METHOD};
use cortado_x64::Xmm;

use super::lir::Kind;
use super::registers::Register;
use crate::ir::{Target, Type};

#[derive(Clone, Copy)]
pub enum Passed {
    In(Register),
    /// This many slots above the stack pointer.
    OnStack(usize),
}

/// The places of the operands of a `Call` or a `LeafCall`.
pub fn argument_places(kind: Kind, types: impl ExactSizeIterator<Item = Type>) -> impl Iterator<Item = Passed> {
    let is_java = matches!(kind, Kind::Call(target) if !matches!(target, Target::Runtime(_)));
    let method_position = (kind == Kind::Call(Target::Indirect)).then(|| types.len() - 1);
    // C uses the same registers as Java code, and a function of the runtime takes the thread in the first.
    let mut general = usize::from(matches!(kind, Kind::Call(Target::Runtime(_))));
    let mut vectors = 0;
    types.enumerate().map(move |(position, ty)| {
        if Some(position) == method_position {
            return Passed::In(Register::general(METHOD));
        }
        if ty.is_float() && !is_java {
            vectors += 1;
            return Passed::In(Register::vector(Xmm::new(vectors - 1)));
        }
        let number = general;
        general += if is_java { ty.slots() } else { 1 };
        match ARGUMENTS.get(number) {
            Some(&reg) => Passed::In(Register::general(reg)),
            None => Passed::OnStack(number - ARGUMENTS.len()),
        }
    })
}
