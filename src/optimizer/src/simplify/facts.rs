//! What the guards and branches above the current block have proved.
//!
//! The tables always hold the facts of one path of the dominator tree, so a lookup is an index. Each block logs its
//! changes. Moving to another block undoes the logs up to the common dominator and redoes those down from there; a
//! logged change holds whichever value is not in the table, so that both are a swap.

use std::mem::swap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::compare::Outcomes;
use crate::analysis::Dominators;
use crate::ir::{Block, ObjectStamp, Range, Table, Value};

#[derive(Clone, Copy)]
pub(super) enum Fact {
    None,
    Range(Range),
    Object(ObjectStamp),
}

#[derive(Clone)]
enum Change {
    Value(Value, Fact),
    Relation((Value, Value), Outcomes),
}

#[derive(Default)]
struct Tables {
    values: Table<Value, Fact>,
    /// How the lesser value of a pair may compare with the greater.
    relations: FxHashMap<(Value, Value), Outcomes>,
}

impl Tables {
    fn exchange(&mut self, change: &mut Change) {
        match change {
            Change::Value(value, fact) => swap(self.values.grow_to(*value, Fact::None), fact),
            Change::Relation(pair, outcomes) => swap(self.relations.entry(*pair).or_insert(Outcomes::ALL), outcomes),
        }
    }
}

#[derive(Default)]
pub(super) struct Facts {
    pub dominators: Dominators,
    /// The dominators of the current block, from the entry.
    path: Vec<Block>,
    logs: Table<Block, SmallVec<[Change; 3]>>,
    tables: Tables,
}

impl Facts {
    /// Whether `block` dominates the current block.
    #[inline]
    pub fn is_in_scope(&self, block: Block) -> bool {
        self.path.get((self.dominators.depth(block) as usize).wrapping_sub(1)) == Some(&block)
    }

    pub fn move_to(&mut self, block: Block) {
        self.logs.grow_to(block, SmallVec::new());
        let mut shared = self.dominators.depth(block) as usize;
        let mut descent = SmallVec::<[Block; 8]>::new();
        let mut above = block;
        while shared > 0 && !self.is_in_scope(above) {
            descent.push(above);
            above = self.dominators.parent(above);
            shared -= 1;
        }
        for left in self.path.drain(shared..).rev() {
            self.logs[left].iter_mut().rev().for_each(|change| self.tables.exchange(change));
        }
        for &entered in descent.iter().rev() {
            self.logs[entered].iter_mut().for_each(|change| self.tables.exchange(change));
            self.path.push(entered);
        }
    }

    #[inline]
    pub fn about(&self, value: Value) -> Fact {
        self.tables.values.get(value).copied().unwrap_or(Fact::None)
    }

    /// Sets the range that a value has from its definition on, which no block need undo.
    pub fn define_range(&mut self, value: Value, range: Range) {
        *self.tables.values.grow_to(value, Fact::None) = Fact::Range(range);
    }

    pub fn record(&mut self, value: Value, fact: Fact) {
        self.log(Change::Value(value, fact));
    }

    pub fn relation(&self, a: Value, b: Value) -> Outcomes {
        if a > b {
            return self.relation(b, a).swapped();
        }
        self.tables.relations.get(&(a, b)).copied().unwrap_or(Outcomes::ALL)
    }

    pub fn record_relation(&mut self, a: Value, b: Value, outcomes: Outcomes) {
        let (pair, outcomes) = if a > b { ((b, a), outcomes.swapped()) } else { ((a, b), outcomes) };
        self.log(Change::Relation(pair, outcomes & self.relation(pair.0, pair.1)));
    }

    fn log(&mut self, mut change: Change) {
        self.tables.exchange(&mut change);
        let block = *self.path.last().expect("facts are learned in a block");
        self.logs[block].push(change);
    }
}
