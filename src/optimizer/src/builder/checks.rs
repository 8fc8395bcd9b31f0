//! The checks that instructions make. Each is a guard until it has failed, and then a branch to code that throws.

use cortado_runtime::code::services;
use cortado_runtime::jdk::{JdkClass, errors};
use cortado_runtime::{Class, ClassRef};

use super::Builder;
use super::paths::RARELY;
use crate::ir::{Access, Cond, Location, MemType, Op, Reason, Target, Type, Value};
use crate::simplify::Test;
use crate::vm::{self, class_id};

/// The address of a function that generated code calls.
macro_rules! service {
    ($function:path) => {
        $crate::ir::Target::Runtime($function as *const () as usize)
    };
}
pub(super) use service;

fn exception_for(reason: Reason, thrower: Target) -> &'static JdkClass {
    match reason {
        Reason::NullCheck => &errors::NullPointerException,
        Reason::RangeCheck => &errors::ArrayIndexOutOfBoundsException,
        Reason::DivideByZero => &errors::ArithmeticException,
        Reason::NegativeSize => &errors::NegativeArraySizeException,
        _ if thrower == service!(services::throw_store) => &errors::ArrayStoreException,
        _ => &errors::ClassCastException,
    }
}

impl Builder<'_> {
    /// Deoptimizes to before the current instruction, unless the condition holds.
    pub(super) fn guard(&mut self, cond: Cond, a: Value, b: Value, reason: Reason) {
        if self.s.test(cond, a, b) != Test::Known(true) {
            let state = self.state_before();
            self.s.guard(cond, a, b, reason, state);
        }
    }

    /// Goes on where the condition holds. Elsewhere `thrower` is called with `args`.
    pub(super) fn check(
        &mut self,
        (cond, a, b): (Cond, Value, Value),
        reason: Reason,
        thrower: Target,
        args: &[Value],
    ) {
        if self.may_speculate(reason) {
            return self.guard(cond, a, b, reason);
        }
        let [passed, failed] = self.fork(cond, a, b, 1.0 - RARELY);
        if self.resume(failed) && !self.skip_to_handler(exception_for(reason, thrower)) {
            self.call_to_throw(thrower, args);
        }
        self.resume(passed);
    }

    pub(super) fn check_not_null(&mut self, object: Value) {
        if self.s.stamp(object).non_null {
            return;
        }
        if self.may_speculate(Reason::NullCheck) {
            let state = self.state_before();
            self.s.emit(Op::NullCheck, Type::Void, &[object], Some(state));
        } else {
            let null = self.s.graph.null();
            self.check((Cond::Ne, object, null), Reason::NullCheck, service!(services::throw_null), &[]);
        }
    }

    pub(super) fn check_divisor(&mut self, divisor: Value) {
        let zero = self.s.graph.constant(self.ty(divisor), 0);
        self.check((Cond::Ne, divisor, zero), Reason::DivideByZero, service!(services::throw_division), &[]);
    }

    /// The length of an array, which is checked for null.
    pub(super) fn length_of(&mut self, array: Value) -> Value {
        self.check_not_null(array);
        self.s.emit(Op::ArrayLength, Type::I32, &[array], None)
    }

    pub(super) fn check_index(&mut self, array: Value, index: Value) {
        let length = self.length_of(array);
        self.check((Cond::Ult, index, length), Reason::RangeCheck, service!(services::throw_index), &[array, index]);
    }

    /// Why an instruction whose constant is not resolved deoptimizes. If it has done so before, resolution fails.
    pub(super) fn unresolved_reason(&self) -> Reason {
        if self.may_speculate(Reason::Unresolved) {
            return Reason::Unresolved;
        }
        self.vm.note_failed_resolution();
        Reason::Interpret
    }

    /// Leaves the current instruction to the interpreter.
    pub(super) fn unresolved(&mut self) -> Value {
        self.deopt(self.unresolved_reason());
        Value::NONE
    }

    pub(super) fn ensure_initialized(&mut self, class: ClassRef) {
        use cortado_runtime::class::State;
        match class.state() {
            State::Initialized => return,
            State::Loaded | State::Linked if self.may_speculate(Reason::Unresolved) => {
                return self.deopt(Reason::Unresolved);
            }
            _ => {}
        }
        let (class, initialized) =
            (self.s.class_constant(class_id(class)), self.s.graph.int(State::Initialized as i32));
        let state = self.s.load(Access::new(MemType::U8, Class::STATE_OFFSET as i32, Location::Any), &[class]);
        let [ready, unready] = self.fork(Cond::Eq, state, initialized, 1.0 - RARELY);
        let mut outcomes = super::Outcomes::new();
        if self.resume(unready) {
            let state = self.state_before();
            self.call_with_state(service!(vm::services::initialize), Type::Void, &[class], state);
            outcomes = self.outcome(Value::NONE);
        }
        self.resume(ready);
        outcomes.extend(self.outcome(Value::NONE));
        self.join(&outcomes);
    }
}
