//! Calls of Java methods, of the runtime and of C functions.

use cortado_runtime::frames::layout::SLOT_SIZE;
use cortado_runtime::linking::Selector;
use cortado_runtime::optimized::SiteKind;
use cortado_runtime::{Class, MethodRef};
use cortado_templates::masm::{ARGUMENTS, METHOD, member};
use cortado_templates::stubs::Stub;
use cortado_x64::Size::S32;
use cortado_x64::{Mem, R11, RAX, RSP, Reg};

use super::Emitter;
use super::moves::{Move, Moves, Storage};
use super::sites::width_of;
use crate::backend::convention::{Passed, argument_places};
use crate::backend::registers::Register;
use crate::ir::{Entry, Target};
use crate::vm::method_of_id;

/// Where [`Stub::Select`] expects the receiver's class.
const RECEIVER_CLASS: Reg = R11;

impl Emitter<'_> {
    fn argument_moves(&self) -> Moves {
        let types = (0..self.inst.operands.range().len()).map(|position| self.operand_type(position));
        let places = argument_places(self.inst.kind, types.clone());
        let moves = places.zip(types).enumerate().map(|(position, (place, ty))| {
            let to = match place {
                Passed::In(register) => Storage::Register(register),
                Passed::OnStack(slot) => Storage::Memory(Mem::base(RSP, slot as i32 * SLOT_SIZE)),
            };
            Move { ty, to, from: self.operand(position) }
        });
        moves.collect()
    }

    pub(super) fn call(&mut self, target: Target) {
        let mut moves = self.argument_moves();
        if let (Target::Direct(id), Some(&last)) = (target, moves.last())
            && method_of_id(id).is_signature_polymorphic()
        {
            moves.push(Move { to: Storage::Register(Register::general(RAX)), ..last });
        }
        self.copy_all(moves);
        match target {
            Target::Direct(id) if id == self.graph.method && self.graph.entry == Entry::Call => {
                let start = self.start;
                self.m.call(start);
            }
            Target::Direct(id) => {
                self.m.mov_imm(METHOD, id.0.into());
                self.m.call_method();
            }
            Target::Virtual(id) => {
                let index = method_of_id(id).vtable_index().expect("a virtual method is in a vtable") as usize;
                self.m.load_class(METHOD, ARGUMENTS[0]);
                self.m.mov(S32, METHOD, member(METHOD, Class::VTABLE_OFFSET + index * size_of::<u32>()));
                self.m.call_method();
            }
            Target::Interface(id) => {
                self.select_method(method_of_id(id));
                self.m.call_method();
            }
            Target::Indirect => self.m.call_method(),
            Target::Runtime(function) => {
                self.m.mov_imm(RAX, function as i64);
                self.m.call_absolute(Stub::Exit.address());
            }
        }
        self.note_call();
        self.normalize_result();
    }

    fn note_call(&mut self) {
        self.note_site(SiteKind::Call { result: width_of(self.result_type()), handler: None });
    }

    fn select_method(&mut self, declared: MethodRef) {
        let (key, selected) = (Selector::of(declared.holder(), declared).key(), self.m.label());
        let miss = self.cold(move |emitter| {
            emitter.m.mov_imm(METHOD, key.into());
            emitter.m.call_absolute(Stub::Select.address());
            emitter.note_call();
            emitter.m.jmp(selected);
        });
        self.m.load_class(RECEIVER_CLASS, ARGUMENTS[0]);
        let found = self.m.probe(RECEIVER_CLASS, key.into(), METHOD, miss);
        self.m.mov(S32, METHOD, found);
        self.m.bind(selected);
    }

    pub(super) fn leaf_call(&mut self, function: usize) {
        self.copy_all(self.argument_moves());
        self.m.call_function(function as *const ());
        self.normalize_result();
    }
}
