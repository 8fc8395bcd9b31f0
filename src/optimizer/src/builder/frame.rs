//! The values that the interpreter's frame would hold, and the frame states that are made of them.

use cortado_classfile::{Bci, Code};
use smallvec::SmallVec;

use super::Builder;
use crate::ir::{Args, FrameState, Resume, State, Type, Value};
use crate::vm::method_id;

#[derive(Default)]
pub(super) struct Frame {
    /// The locals, then the operand stack. Popping leaves a value in its slot, for the state before the instruction.
    pub slots: SmallVec<[Value; 16]>,
    /// The first free slot.
    pub top: usize,
    pub locks: SmallVec<[Value; 2]>,
}

/// Every path has a copy, and the derived clone would make it one slot at a time.
impl Clone for Frame {
    fn clone(&self) -> Frame {
        Frame { slots: SmallVec::from_slice(&self.slots), top: self.top, locks: SmallVec::from_slice(&self.locks) }
    }
}

impl Frame {
    pub fn new(code: Code<'_>) -> Frame {
        let top = usize::from(code.max_locals());
        Frame {
            slots: smallvec::smallvec![Value::NONE; top + usize::from(code.max_stack())],
            top,
            locks: SmallVec::new(),
        }
    }

    pub fn push_slot(&mut self, value: Value) {
        self.slots[self.top] = value;
        self.top += 1;
    }
}

impl Builder<'_> {
    pub(super) fn push(&mut self, value: Value) {
        if value.is_some() {
            self.scope.frame.push_slot(value);
            if self.ty(value).slots() == 2 {
                self.scope.frame.push_slot(Value::NONE);
            }
        }
    }

    /// Pops a value of either size.
    pub(super) fn pop(&mut self) -> Value {
        let frame = &mut self.scope.frame;
        frame.top -= if frame.slots[frame.top - 1].is_some() { 1 } else { 2 };
        frame.slots[frame.top]
    }

    pub(super) fn pop_pair(&mut self) -> (Value, Value) {
        let second = self.pop();
        (self.pop(), second)
    }

    pub(super) fn pop_slots(&mut self, count: usize) -> Args {
        let frame = &mut self.scope.frame;
        frame.top -= count;
        frame.slots[frame.top..][..count].iter().copied().filter(|value| value.is_some()).collect()
    }

    pub(super) fn set_local(&mut self, index: usize, value: Value) {
        self.scope.frame.slots[index] = value;
        if self.ty(value).slots() == 2 {
            self.scope.frame.slots[index + 1] = Value::NONE;
        }
    }

    pub(super) fn ty(&self, value: Value) -> Type {
        self.s.graph[value].ty
    }

    /// The state that runs the current instruction again. Nothing may have been pushed since it began.
    pub(super) fn state_before(&mut self) -> State {
        let state = self.scope.state_before;
        let state = state.unwrap_or_else(|| self.state(self.bci(), self.scope.top_before, Resume::Reexecute));
        *self.scope.state_before.insert(state)
    }

    /// The state while the current instruction, whose operands are popped, is in a call.
    pub(super) fn state_in_call(&mut self) -> State {
        self.state(self.bci(), self.scope.frame.top, Resume::AfterCall)
    }

    /// The state that goes on at `bci` with the frame as it is.
    pub(super) fn state_at(&mut self, bci: Bci) -> State {
        self.state(bci, self.scope.frame.top, Resume::Reexecute)
    }

    pub(super) fn state(&mut self, bci: Bci, top: usize, resume: Resume) -> State {
        let scope = &self.scope;
        let (frame, live, local_count) = (&scope.frame, scope.flow.liveness.at(bci), scope.local_count);
        let mut values = Vec::with_capacity(top + frame.locks.len());
        let local = |(index, &value): (usize, &Value)| if live.contains(index) { value } else { Value::NONE };
        values.extend(frame.slots[..local_count].iter().enumerate().map(local));
        values.extend_from_slice(&frame.slots[local_count..top]);
        values.extend_from_slice(&frame.locks);
        self.state_slots += values.len();
        self.s.graph.states.push(FrameState {
            caller: scope.caller,
            method: method_id(scope.method),
            bci: bci.0 as u16,
            resume,
            local_count: local_count as u16,
            stack_count: (top - local_count) as u16,
            values: values.into(),
            objects: Vec::new(),
        })
    }
}
