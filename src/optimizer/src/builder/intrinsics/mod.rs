//! Methods of the class library that are translated from their meaning and not from their code.
//!
//! Each area has a table of rows. An expansion may decline, having emitted at most guards, and then the method is
//! inlined or called as usual. It leaves rare cases to the library's code by a guard, and declines once that fails.

mod bulk;
mod classes;
mod math;
mod memory;
mod objects;
mod strings;

use std::cell::RefCell;

use cortado_kernels::{Kernel, is_row_of};
use cortado_runtime::MethodRef;

use super::Builder;
use super::calls::Invocation;
use super::paths::Outcomes;
use crate::ir::{Cond, Reason, Target, Value};
use crate::vm::method_id;

/// Emits a call's effect, and gives its result: [`Value::NONE`] if it has none.
type Expand = fn(&mut Builder<'_>, &Site<'_>) -> Option<Value>;

/// The methods of one class. A name that ends in part of a descriptor, as in `abs(I`, selects among overloads.
type Rows = (&'static str, &'static [(&'static str, Expand)]);

const TABLES: &[&[Rows]] = &[bulk::ROWS, classes::ROWS, math::ROWS, memory::ROWS, objects::ROWS, strings::ROWS];

/// The call that is being expanded.
struct Site<'a> {
    method: MethodRef,
    args: &'a [Value],
    invocation: &'a Invocation,
    /// The paths that have their result early. They stay apart, since the caller often tests it at once.
    exits: RefCell<Outcomes>,
}

impl Site<'_> {
    /// The library's own method.
    fn target(&self) -> Target {
        Target::Direct(method_id(self.method))
    }
}

#[derive(Clone, Copy)]
pub struct Intrinsic(Expand);

impl Intrinsic {
    /// `method` is one of the boot loader's.
    pub fn of(method: MethodRef) -> Option<Intrinsic> {
        let classes = TABLES.iter().copied().flatten().filter(|rows| rows.0.as_bytes() == method.holder().name());
        let listed = classes.flat_map(|rows| rows.1).find(|row| is_row_of(row.0, method)).map(|row| row.1);
        let kernel = || Kernel::of(method).map(|_| bulk::call_kernel as Expand);
        listed.or_else(|| memory::access_of(method)).or_else(kernel).map(Intrinsic)
    }
}

impl Builder<'_> {
    pub(super) fn try_intrinsic(&mut self, method: MethodRef, invocation: &Invocation) -> Option<Outcomes> {
        let Intrinsic(expand) = self.vm.intrinsic(method)?;
        let site = Site { method, args: &invocation.args, invocation, exits: RefCell::default() };
        let result = expand(self, &site)?;
        self.log_inlining(method, format_args!("intrinsic"));
        Some(site.exits.into_inner().into_iter().chain(self.outcome(result)).collect())
    }

    /// Declines unless the current call may leave rare cases to a guard.
    fn speculating(&self) -> Option<()> {
        self.may_speculate(Reason::Intrinsic).then_some(())
    }

    /// `result` if `cached` is not zero. Otherwise the method is called, which fills the cache.
    fn unless_zero(&mut self, cached: Value, result: Value, site: &Site<'_>) -> Value {
        let zero = self.s.graph.int(0);
        let [present, absent] = self.fork(Cond::Ne, cached, zero, 0.98);
        self.resume(present);
        let mut outcomes = self.outcome(result);
        self.resume(absent);
        outcomes.extend(self.emit_call(site.target(), None, site.invocation));
        self.join(&outcomes)
    }

    /// Leaves null to the library's code.
    fn guard_not_null(&mut self, object: Value) -> Option<()> {
        if !self.s.stamp(object).non_null {
            self.speculating()?;
            let null = self.s.graph.null();
            self.guard(Cond::Ne, object, null, Reason::Intrinsic);
        }
        Some(())
    }

    /// Leaves the call to the library's code unless `value cond bits`.
    fn guard_against(&mut self, cond: Cond, value: Value, bits: i64) {
        let constant = self.s.graph.constant(self.ty(value), bits);
        self.guard(cond, value, constant, Reason::Intrinsic);
    }
}
