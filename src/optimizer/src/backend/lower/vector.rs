//! Vector operations. Each takes its operands in registers.

use super::Lowerer;
use crate::backend::lir::{Kind, Need, Output};
use crate::ir::{Type, Value, Vector};

impl Lowerer<'_> {
    pub(super) fn vector(&mut self, value: Value, op: Vector) {
        let (args, kind) = (&self.graph[value].args, Kind::Vector(op));
        let (draft, output) = match op {
            Vector::Load(.., access)
            | Vector::Store(_, access)
            | Vector::StoreNarrowed(access)
            | Vector::Address(access) => {
                let mut draft = self.draft(kind, &args[2..], Need::Register);
                self.add_address(&mut draft, access, &args[..2]);
                (draft, Output::Anywhere)
            }
            Vector::Fma(_) => (self.draft(kind, &[args[2], args[0], args[1]], Need::Register), Output::OverFirst),
            _ => (self.draft(kind, args, Need::Register), Output::Anywhere),
        };
        if self.graph[value].ty == Type::Void { self.push(draft) } else { self.define(value, output, draft) }
    }
}
