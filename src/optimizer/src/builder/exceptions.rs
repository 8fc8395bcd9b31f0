//! Exceptions. A call gets an edge to its handlers only once it has thrown; until then, throwing deoptimizes.

use cortado_classfile::{Bci, Opcode};
use cortado_runtime::ClassRef;
use cortado_runtime::code::TrapLog;
use cortado_runtime::debugging::{DebugState, is_debuggable};
use cortado_runtime::jdk::JdkClass;

use super::frame::Frame;
use super::paths::{Edge, RARELY};
use super::{Builder, Scope};
use crate::ir::{Access, Cond, Location, MemType, Op, Reason, Resume, State, Target, Type, Value};
use crate::vm::class_id;

/// How likely a call that has thrown before is taken to throw.
const THROWS: f32 = 0.02;

impl Scope {
    /// Whether an exception at the current instruction gives this frame something to do.
    fn intercepts(&self) -> bool {
        !self.frame.locks.is_empty() || !self.flow.stretches[self.stretch].handlers.is_empty()
    }

    /// The handler of the current instruction that catches a `class`, if it has one. `None` if that is not known yet.
    fn handler_for(&self, class: ClassRef) -> Option<Option<Bci>> {
        for &(catch_type, target) in &self.flow.stretches[self.stretch].handlers {
            let Some(index) = catch_type else { return Some(Some(target)) };
            if class.is_subtype_of(self.method.pool().resolved_class(index)?) {
                return Some(Some(target));
            }
        }
        Some(None)
    }

    /// Whether the handler at `bci` drops its exception unseen.
    fn ignores_exception(&self, bci: Bci) -> bool {
        let first = self.code.instruction_at(bci);
        match first.opcode {
            Opcode::Astore => !self.flow.liveness.at(first.next()).contains(first.local().into()),
            opcode => opcode == Opcode::Pop,
        }
    }
}

impl Builder<'_> {
    fn is_intercepted(&self) -> bool {
        self.scope.intercepts() || self.callers.iter().any(Scope::intercepts)
    }

    /// A call in the current instruction, whose operands are popped.
    pub(super) fn call(&mut self, target: Target, ty: Type, args: &[Value]) -> Value {
        self.offer_checkpoint(args);
        let state = self.state_in_call();
        self.call_with_state(target, ty, args, state)
    }

    pub(super) fn call_with_state(&mut self, target: Target, ty: Type, args: &[Value], state: State) -> Value {
        let result = self.s.emit(Op::Call(target), ty, args, Some(state));
        let has_thrown = || {
            self.scope.data.traps.count(self.bci(), TrapLog::THREW) > 0 || !self.may_trust_profile(Reason::Exception)
        };
        if self.is_intercepted() && has_thrown() {
            self.catch(THROWS);
        }
        if ty == Type::Void { Value::NONE } else { result }
    }

    /// If an exception of the VM would be caught in this compilation and dropped, goes to that handler without making
    /// it, and says so.
    pub(super) fn skip_to_handler(&mut self, exception: &JdkClass) -> bool {
        let (Some(class), placeholder) = (exception.loaded().filter(|_| !is_debuggable()), self.s.graph.null()) else {
            return false;
        };
        for scope in std::iter::once(&mut self.scope).chain(self.callers.iter_mut().rev()) {
            match scope.handler_for(class) {
                Some(None) if scope.frame.locks.is_empty() => {}
                Some(Some(target)) if scope.ignores_exception(target) => {
                    let mut frame = Frame { top: scope.local_count, ..scope.frame.clone() };
                    frame.push_slot(placeholder);
                    let stretch = scope.flow.stretches[scope.stretch].successor(target);
                    scope.arrivals[stretch].extend(self.s.leave().map(|block| Edge { block, frame }));
                    return true;
                }
                _ => break,
            }
        }
        false
    }

    /// Calls a function that always throws.
    pub(super) fn call_to_throw(&mut self, thrower: Target, args: &[Value]) {
        let state = self.state_before();
        self.s.emit(Op::Call(thrower), Type::Void, args, Some(state));
        if self.is_intercepted() {
            self.catch(1.0 - RARELY);
        }
        self.s.end(Op::Unreachable, &[], &[]);
    }

    /// Adds the exception edge of the call that was just emitted.
    fn catch(&mut self, probability: f32) {
        if !self.is_live() {
            return;
        }
        let sides = self.fan_out(Op::Catch, &[], &[1.0 - probability, probability]);
        self.s.resume(sides[1]);
        let exception = self.s.emit(Op::CaughtException, Type::Ref, &[], None);
        self.dispatch_exception(exception);
        self.s.resume(sides[0]);
    }

    /// `athrow`
    pub(super) fn throw(&mut self) {
        if is_debuggable() {
            // Only the runtime's unwinder reports exceptions.
            let (thread, zero) = (self.s.graph.floating(Op::Thread, Type::I64), self.s.graph.int(0));
            let access = Access::new(MemType::U8, DebugState::ATTENTION_OFFSET as i32, Location::Any);
            let attention = self.s.load(access, &[thread]);
            self.guard(Cond::Eq, attention, zero, Reason::Interpret);
        }
        let exception = self.pop();
        self.check_not_null(exception);
        self.dispatch_exception(exception);
    }

    /// Ends the current path by sending an exception to the handlers of the current instruction, or out of the method.
    pub(super) fn dispatch_exception(&mut self, exception: Value) {
        let (flow, frame) = (self.scope.flow.clone(), self.scope.frame.clone());
        let handlers = &flow.stretches[self.scope.stretch].handlers;
        if !handlers.is_empty() {
            self.scope.frame.top = self.scope.local_count;
            self.push(exception);
        }
        for &(catch_type, target) in handlers {
            let Some(index) = catch_type else {
                self.go_to(target);
                break;
            };
            let Some(class) = self.scope.method.pool().resolved_class(index) else {
                let state = self.state(self.bci(), self.scope.frame.top, Resume::Rethrow);
                self.s.deopt(self.unresolved_reason(), state);
                break;
            };
            let (is_caught, zero) = (self.is_instance(exception, class_id(class)), self.s.graph.int(0));
            let [caught, passed] = self.fork(Cond::Ne, is_caught, zero, 0.9);
            self.resume(caught);
            self.go_to(target);
            self.resume(passed);
        }
        if self.is_live() {
            self.unlock_method();
            let outcome = self.outcome(exception);
            self.scope.throws.extend(outcome);
        }
        self.scope.frame = frame;
    }
}
