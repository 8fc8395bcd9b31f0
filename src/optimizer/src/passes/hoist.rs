//! Moves what does not change out of loops, inner loops first.
//!
//! A guard moves by speculation: it fails before the loop, with the state of the loop's entry, if it could fail in
//! it. Each such failure makes the next compilation of the loop more careful. A load may leave once its object is
//! checked for null, and provided that no test of that object stays behind, since such a test may be what gave the
//! object its type.

use super::edits::predicates::Predicates;
use super::edits::preheader::{entry_state, failures};
use super::edits::solve;
use super::promote;
use crate::analysis::{Cfg, CountedLoop, Loop};
use crate::ir::{Block, Cond, Graph, IdSet, Location, Op, Reason, State, Type, Value};
use crate::simplify::Writes;
use crate::world::World;

/// A block that runs in less than this share of the iterations is not worth a speculation.
const LIKELY_SHARE: f32 = 0.1;
/// A loop that repeats less often than this does not repay checks of its whole range.
const PREDICATED_TRIPS: f32 = 2.5;
/// The same for the guards that make a loop a counted one.
const SOLVED_TRIPS: f32 = 6.0;

/// Which guards may be moved.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Daring {
    None,
    /// Those that every iteration passes.
    Certain,
    /// Also those of likely blocks.
    Likely,
}

struct Hoisting<'a> {
    graph: &'a mut Graph,
    world: &'a dyn World,
    cfg: &'a Cfg,
    id: Loop,
    preheader: Block,
    latch: Block,
    entry_state: State,
    daring: Daring,
    writes: Writes,
    /// The values that the tests which stay in the loop look at, so far.
    tested: IdSet<Value>,
    null_checked: IdSet<Value>,
}

pub(super) fn run(graph: &mut Graph, world: &dyn World) -> bool {
    let cfg = Cfg::compute(graph);
    for id in cfg.loops.all.keys() {
        if let Some(mut hoisting) = Hoisting::new(graph, world, &cfg, id) {
            hoisting.move_invariants();
            if let Some(counted) = hoisting.count() {
                hoisting.move_range_checks(&counted);
            }
        }
    }
    true
}

/// Moves the first load of each field worth [promoting](promote) out of its loop.
pub(super) fn promote_fields(graph: &mut Graph, world: &dyn World) -> bool {
    let (cfg, mut changed) = (Cfg::compute(graph), false);
    for id in cfg.loops.all.keys() {
        let (blocks, cells) = (&cfg.loops.all[id].blocks, promote::candidates(graph, &cfg, id));
        let hoisting = (!cells.is_empty()).then(|| Hoisting::new(graph, world, &cfg, id)).flatten();
        let Some(mut hoisting) = hoisting.filter(|it| it.repeats() && !it.writes.may_change(Location::Any, false))
        else {
            continue;
        };
        for inst in blocks.iter().flat_map(|&block| hoisting.graph[block].insts.clone()).collect::<Vec<_>>() {
            hoisting.note_if_test(inst);
        }
        for cell in cells {
            if hoisting.require_non_null(cell.object, Some(Daring::Likely)) {
                promote::promote(hoisting.graph, blocks, hoisting.preheader, cell);
                changed = true;
            }
        }
    }
    changed
}

impl<'a> Hoisting<'a> {
    fn new(graph: &'a mut Graph, world: &'a dyn World, cfg: &'a Cfg, id: Loop) -> Option<Self> {
        let (preheader, latch) = cfg.preheader_and_latch(graph, id)?;
        let entry_state = entry_state(graph, preheader)?;
        let daring = match failures(graph, world, entry_state, Reason::LoopPredicate) {
            0 => Daring::Likely,
            1 => Daring::Certain,
            _ => Daring::None,
        };
        let writes = Writes::of_blocks(graph, &cfg.loops.all[id].blocks);
        let (tested, null_checked) = Default::default();
        Some(Hoisting { graph, world, cfg, id, preheader, latch, entry_state, daring, writes, tested, null_checked })
    }

    fn header_frequency(&self) -> f32 {
        self.graph[self.cfg.loops.all[self.id].header].frequency
    }

    fn repeats(&self) -> bool {
        self.header_frequency() >= self.graph[self.preheader].frequency * PREDICATED_TRIPS
    }

    /// How daring it is to check before the loop what `block` checks.
    fn risk(&self, block: Block) -> Option<Daring> {
        if self.cfg.dominators.dominates(block, self.latch) {
            return Some(Daring::Certain);
        }
        (self.graph[block].frequency >= self.header_frequency() * LIKELY_SHARE).then_some(Daring::Likely)
    }

    fn may_speculate(&self, risk: Option<Daring>) -> bool {
        risk.is_some_and(|risk| risk <= self.daring)
    }

    fn move_invariants(&mut self) {
        let cfg = self.cfg;
        for &block in &cfg.loops.all[self.id].blocks {
            let risk = self.risk(block);
            let is_hot = risk.is_some() || self.graph[block].frequency > self.graph[self.preheader].frequency;
            let mut insts = std::mem::take(&mut self.graph[block].insts);
            insts.retain(|&inst| {
                let is_invariant = self.graph[inst].args.iter().all(|&arg| cfg.is_invariant(self.graph, self.id, arg));
                let moved = is_hot && is_invariant && self.try_move(inst, risk);
                if !moved {
                    self.note_if_test(inst);
                }
                !moved
            });
            self.graph[block].insts = insts;
        }
    }

    fn note_if_test(&mut self, inst: Value) {
        if matches!(self.graph[inst].op, Op::Guard(..) | Op::Branch(_) | Op::NullCheck) {
            self.graph[inst].args.clone().into_iter().for_each(|arg| self.note_tested(arg));
        }
    }

    fn note_tested(&mut self, value: Value) {
        use Op::*;
        let value = self.graph.resolve(value);
        let node = &self.graph[value];
        let is_derived = matches!(node.op, ClassOf | MirrorOf | ClassOfMirror | IsSubclass | Select(_))
            || matches!(node.op, Load(access) if access.location == Location::Immutable);
        if !node.op.floats() && self.tested.insert(value) && is_derived {
            node.args.clone().into_iter().for_each(|arg| self.note_tested(arg));
        }
    }

    fn try_move(&mut self, inst: Value, risk: Option<Daring>) -> bool {
        let (op, args) = (self.graph[inst].op, self.graph[inst].args.clone());
        let is_class = |value: Value| matches!(self.graph[value].op, Op::ClassOf | Op::Const(_));
        let is_safe = match op {
            Op::NullCheck => return self.require_non_null(args[0], risk),
            Op::Guard(cond, _) => {
                let is_correlated = risk != Some(Daring::Certain) && args.iter().any(|&arg| self.tested.contains(arg));
                let moves = self.may_speculate(risk) && !is_correlated;
                if moves {
                    self.guard(cond, args[0], args[1]);
                }
                return moves;
            }
            Op::Binary(op) if op.is_division() && self.graph[inst].ty.is_integer() => {
                self.graph.as_constant(args[1]).is_some_and(|divisor| divisor != 0)
            }
            Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Select(_) | Op::PureCall(_) => true,
            Op::IsSubclass | Op::MirrorOf => args.iter().all(|&arg| is_class(arg)),
            Op::ClassOf | Op::ClassOfMirror | Op::ArrayLength => self.require_non_null(args[0], risk),
            Op::Load(access) => match (access.location, &args[..]) {
                (Location::Immutable, &[base]) => {
                    is_class(base) && (access.offset as usize) < size_of::<cortado_runtime::Class>()
                }
                (Location::Field(field), &[object]) => {
                    !self.writes.may_change(access.location, self.world.is_trusted_final(field))
                        && self.require_non_null(object, risk)
                }
                (Location::Element(ty), &[array, index]) => {
                    let is_plain = ty == access.ty && self.graph[index].ty == Type::I32;
                    is_plain
                        && !self.writes.may_change(access.location, false)
                        && self.require_index(array, index, risk)
                }
                _ => false,
            },
            _ => false,
        };
        if is_safe {
            self.graph[inst].block = self.preheader;
            let insts = &mut self.graph[self.preheader].insts;
            insts.insert(insts.len() - 1, inst);
        }
        is_safe
    }

    fn guard(&mut self, cond: Cond, a: Value, b: Value) {
        let op = Op::Guard(cond, Reason::LoopPredicate);
        self.graph.insert_at_end(self.preheader, op, Type::Void, &[a, b], Some(self.entry_state));
    }

    /// Makes sure before the loop that `object` can be accessed there. A check that is needless folds away later.
    fn require_non_null(&mut self, object: Value, risk: Option<Daring>) -> bool {
        if self.tested.contains(self.graph.resolve(object)) {
            return false;
        }
        let node = &self.graph[object];
        if node.stamp.non_null || matches!(node.op, Op::Object(_) | Op::Thread) || self.null_checked.contains(object) {
            return true;
        }
        if !self.may_speculate(risk) {
            return false;
        }
        let null = self.graph.null();
        self.guard(Cond::Ne, object, null);
        self.null_checked.insert(object)
    }

    fn require_index(&mut self, array: Value, index: Value, risk: Option<Daring>) -> bool {
        let moves = self.may_speculate(risk) && !self.tested.contains(index) && self.require_non_null(array, risk);
        if moves {
            let length = self.graph.insert_at_end(self.preheader, Op::ArrayLength, Type::I32, &[array], None);
            self.guard(Cond::Ult, index, length);
        }
        moves
    }

    /// Replaces each guard that compares a linear function of the counter with checks of its first and last values.
    fn move_range_checks(&mut self, counted: &CountedLoop) {
        let (cfg, id) = (self.cfg, self.id);
        if !self.repeats() || !cfg.is_invariant(self.graph, id, counted.limit) {
            return;
        }
        let (mut guards, mut branches_on_counter) = (Vec::new(), false);
        for &block in &cfg.loops.all[id].blocks {
            let risk = self.risk(block).filter(|&risk| risk == Daring::Certain || !branches_on_counter);
            if self.may_speculate(risk) {
                guards.extend(self.graph[block].insts.iter().filter(|&&it| matches!(self.graph[it].op, Op::Guard(..))));
            }
            let exit = self.graph.terminator(block);
            let follows_counter = |&arg: &Value| counted.linear(self.graph, cfg, arg).is_some();
            branches_on_counter |= exit != counted.test
                && matches!(self.graph[exit].op, Op::Branch(_))
                && self.graph[exit].args.iter().any(follows_counter);
        }
        let mut predicates = Predicates::new(self.graph, cfg, *counted, Reason::LoopPredicate, self.entry_state);
        guards.retain(|&guard| predicates.replace(guard));
        for &block in &cfg.loops.all[id].blocks {
            self.graph[block].insts.retain(|inst| !guards.contains(inst));
        }
    }

    /// The loop as a counted one, if it is that or is worth guards that make it one.
    fn count(&mut self) -> Option<CountedLoop> {
        CountedLoop::of(self.graph, self.cfg, self.id).or_else(|| {
            let is_long = self.header_frequency() >= self.graph[self.preheader].frequency * SOLVED_TRIPS;
            (is_long && self.daring == Daring::Likely)
                .then(|| solve::count_loop(self.graph, self.cfg, self.id, self.latch, self.entry_state))?
        })
    }
}
