//! The types in the locals and on the operand stack at the instruction being checked.

use super::types::Type;
use super::{Verified, require};

#[derive(Default)]
pub(super) struct Frame {
    /// Locals past the end are `Top`.
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    pub max_locals: usize,
    pub max_stack: usize,
    /// In a constructor, before it has called another.
    pub this_is_uninitialized: bool,
    /// Handlers need checking again only after a change.
    pub locals_changed: bool,
}

impl Frame {
    #[inline]
    pub fn push(&mut self, value: Type) -> Verified {
        self.stack.push(value);
        if value.is_wide() {
            self.stack.push(Type::Half);
        }
        self.check_depth()
    }

    #[inline]
    fn check_depth(&self) -> Verified {
        require(self.stack.len() <= self.max_stack, "Operand stack overflow")
    }

    #[inline]
    pub fn pop_slot(&mut self) -> Verified<Type> {
        self.stack.pop().ok_or_else(|| super::Fault::verify("Operand stack underflow"))
    }

    /// Does what `pop`, `dup`, `swap` or one of their forms does. No long or double may be split.
    pub fn shuffle(&mut self, count: usize, order: &[usize]) -> Verified {
        require(count <= self.stack.len(), "Operand stack underflow")?;
        let base = self.stack.len() - count;
        let taken: smallvec::SmallVec<[Type; 4]> = self.stack.drain(base..).collect();
        // Slots are cut apart below the deepest one taken, and below the first one put back.
        let is_whole = taken[0] != Type::Half && order.first().is_none_or(|&first| taken[first] != Type::Half);
        require(is_whole && !taken.contains(&Type::Top), "Bad type on operand stack")?;
        self.stack.extend(order.iter().map(|&position| taken[position]));
        self.check_depth()
    }

    #[inline]
    pub fn local(&self, slot: usize) -> Verified<Type> {
        require(slot < self.max_locals, "Illegal local variable number")?;
        Ok(self.locals.get(slot).copied().unwrap_or(Type::Top))
    }

    pub fn store(&mut self, slot: usize, value: Type) -> Verified {
        let end = slot + 1 + usize::from(value.is_wide());
        require(end <= self.max_locals, "Local variable table overflow")?;
        if self.locals.len() < end {
            self.locals.resize(end, Type::Top);
        }
        if self.locals[slot] == value {
            return Ok(());
        }
        if self.locals[slot] == Type::Half {
            self.locals[slot - 1] = Type::Top;
        }
        if self.locals[end - 1].is_wide() {
            self.locals[end] = Type::Top;
        }
        self.locals[end - 1] = Type::Half;
        self.locals[slot] = value;
        self.locals_changed = true;
        Ok(())
    }

    /// Replaces every copy of an object's type, as when its constructor has run.
    pub fn replace(&mut self, old: Type, new: Type) {
        self.stack.iter_mut().filter(|slot| **slot == old).for_each(|slot| *slot = new);
        for slot in self.locals.iter_mut().filter(|slot| **slot == old) {
            *slot = new;
            self.locals_changed = true;
        }
    }
}
