//! Locks. One that the compiled frame holds already is not taken again, which its frame states say by a null.

use cortado_classfile::Bci;
use cortado_runtime::code::services;

use super::Builder;
use super::checks::service;
use crate::ir::{Op, Type, Value};

impl Builder<'_> {
    pub(super) fn monitor_enter(&mut self) {
        let object = self.pop();
        self.check_not_null(object);
        self.lock(object, self.scope.instruction.next());
    }

    /// Locks an object that is not null. `next` is where the method goes on.
    pub(super) fn lock(&mut self, object: Value, next: Bci) {
        let is_held = self.callers.iter().chain([&self.scope]).any(|scope| scope.frame.locks.contains(&object));
        self.scope.frame.locks.push(object);
        if is_held {
            return self.scope.frame.locks.push(self.s.graph.null());
        }
        let state = self.state_at(next);
        self.s.emit(Op::MonitorEnter, Type::Void, &[object], Some(state));
    }

    /// The objects that the current method has locked, from the newest.
    fn locked(&self) -> impl Iterator<Item = Value> {
        self.scope.frame.locks.iter().rev().copied().filter(|&lock| !self.s.is_null(lock))
    }

    fn unlock_newest(&mut self) {
        match self.scope.frame.locks.pop() {
            Some(object) if !self.s.is_null(object) => _ = self.s.emit(Op::MonitorExit, Type::Void, &[object], None),
            _ => _ = self.scope.frame.locks.pop(),
        }
    }

    pub(super) fn monitor_exit(&mut self) {
        let object = self.pop();
        let is_in_block = self.locked().count() > usize::from(self.scope.method.flags.is_synchronized());
        if is_in_block && self.locked().next() == Some(object) {
            self.unlock_newest();
        } else if !is_in_block && self.request.osr.is_some() && self.callers.is_empty() {
            // The frame that was taken over had locked it.
            let state = self.state_before();
            self.call_with_state(service!(services::unlock), Type::Void, &[object], state);
        } else {
            self.refuse("locks are not released in order");
        }
    }

    /// Releases the lock of a synchronized method, as it ends normally or not.
    pub(super) fn unlock_method(&mut self) {
        match (self.locked().count(), self.scope.method.flags.is_synchronized()) {
            (0, false) => {}
            (1, true) => self.unlock_newest(),
            _ => self.refuse("a method ends with a lock held"),
        }
    }
}
