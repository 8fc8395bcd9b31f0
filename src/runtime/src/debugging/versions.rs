//! How agents name the bodies that a method has had.
//!
//! The original `Method` names whichever body is current, and any earlier one that does just the same. Another
//! earlier body is *obsolete*, and names itself. The first body needs a stand-in for that.

use cortado_classfile::{ConstantPool, CpIndex, Instruction, Opcode, Tag};

use crate::code::has_site;
use crate::{Class, Method, MethodRef};

impl Class {
    /// Its methods, and every body that has replaced one.
    pub(super) fn bodies(&'static self) -> impl Iterator<Item = MethodRef> {
        self.methods().iter().chain(self.domain.successors().into_iter().filter(move |it| it.holder() == self))
    }
}

impl Method {
    /// The method as its class lists it.
    pub fn original(&'static self) -> MethodRef {
        match self.holder().pool() {
            Some(pool) if std::ptr::eq(pool, self.pool()) => &self.holder().methods()[usize::from(self.index)],
            _ => self.holder().method_by_signature(&self.signature()).expect("a class forgets no method"),
        }
    }

    /// The name of this body.
    pub fn id(&'static self) -> MethodRef {
        let original = self.original();
        match original.current() {
            current if current == self || do_the_same(current, self) => original,
            _ if self == original => self.stand_in(),
            _ => self,
        }
    }

    /// The body that this name stands for.
    pub fn body(&'static self) -> MethodRef {
        if self.original() == self { self.current() } else { self }
    }

    /// Whether this is the name of an obsolete body.
    pub fn is_obsolete(&'static self) -> bool {
        self.original() != self
    }

    fn stand_in(&'static self) -> MethodRef {
        let domain = self.holder().domain;
        let is_stand_in =
            |it: &MethodRef| *it != self && std::ptr::eq(it.pool(), self.pool()) && it.index == self.index;
        domain.successors().into_iter().find(is_stand_in).unwrap_or_else(|| {
            let twin = self.twin();
            twin.code.set_successor(self);
            twin.code.set_entry(crate::code::stubs().forward);
            domain.add_successor(twin);
            super::classes::methods_made([twin]);
            twin
        })
    }
}

/// Whether two bodies differ at most in where their pools keep the constants.
fn do_the_same(one: MethodRef, other: MethodRef) -> bool {
    let (Some(a), Some(b)) = (one.bytecode(), other.bytecode()) else { return false };
    let pools = [one, other].map(|method| method.pool().file.pool());
    let is_same = |(a, b): (Instruction<'_>, Instruction<'_>)| match has_site(a.opcode) {
        false if a.opcode != Opcode::Multianewarray => a.bytes() == b.bytes(),
        _ => {
            (a.bytes()[0], a.bytes().get(3..)) == (b.bytes()[0], b.bytes().get(3..))
                && are_equal(pools, [a.cp_index(), b.cp_index()])
        }
    };
    (a.bytes().len(), a.max_locals()) == (b.bytes().len(), b.max_locals())
        && a.instructions().zip(b.instructions()).all(is_same)
}

fn are_equal([a, b]: [ConstantPool<'_>; 2], [i, j]: [CpIndex; 2]) -> bool {
    a.tag(i) == b.tag(j)
        && match a.tag(i) {
            Tag::Fieldref | Tag::Methodref | Tag::InterfaceMethodref => {
                let [x, y] = [(a, i), (b, j)].map(|(pool, index)| {
                    let member = pool.member_ref(index);
                    (pool.class_name(member.class), member.name, member.descriptor)
                });
                x == y
            }
            Tag::InvokeDynamic => a.dynamic_ref(i) == b.dynamic_ref(j),
            _ => a.constant(i) == b.constant(j),
        }
}
