//! Checks before a counted loop that stand for a guard in all its iterations.
//!
//! The bounds of an `int` index are computed in 64 bits, where they cannot wrap. If both lie within `int`, so do all
//! values between, and the loop's wrapping arithmetic gives just those. The bounds of a `long` are less than 2^60
//! apart, so nothing wraps between them if one is far enough from the ends of its type.

use super::preheader::Preheader;
use crate::analysis::{Cfg, CountedLoop, Linear};
use crate::ir::{Binary, Cond, Graph, Op, Range, Reason, State, Type, Value};

/// The least value of a `long` index must be less than this far from zero.
const FARTHEST_LONG: i64 = 1 << 61;
const TRIPS_PER_COST: f32 = 2.5;

pub struct Predicates<'a> {
    before: Preheader<'a>,
    cfg: &'a Cfg,
    counted: CountedLoop,
    reason: Reason,
    state: State,
    has_checked_wrap: bool,
}

impl<'a> Predicates<'a> {
    pub fn new(graph: &'a mut Graph, cfg: &'a Cfg, counted: CountedLoop, reason: Reason, state: State) -> Self {
        let before = Preheader { graph, block: counted.preheader };
        Predicates { before, cfg, counted, reason, state, has_checked_wrap: false }
    }

    /// If `inst` is a guard that predicates can stand for, adds them to the preheader.
    pub fn replace(&mut self, inst: Value) -> bool {
        let (graph, cfg) = (&*self.before.graph, self.cfg);
        let (Op::Guard(cond, _), &[a, b]) = (graph[inst].op, &graph[inst].args[..]) else { return false };
        let (block, test_block) = (graph[inst].block, graph[self.counted.test].block);
        let follows_test = block != test_block && cfg.dominators.dominates(test_block, block);
        let sides = [Some((cond, a, b)), cond.swap().map(|cond| (cond, b, a))];
        let is_fixed = |&(_, _, bound): &(Cond, Value, Value)| cfg.is_invariant(graph, self.counted.id, bound);
        match sides.into_iter().flatten().find(is_fixed) {
            Some((Cond::Eq, masked, wanted)) => self.check_low_bits(masked, wanted),
            Some(test @ (Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge | Cond::Ult | Cond::Ule, ..)) => {
                self.check_range(test, follows_test)
            }
            _ => None,
        }
        .is_some()
    }

    /// The loop must end within this many iterations.
    pub fn check_trips(&mut self, most: u32) {
        self.check_wrap();
        let [start, limit] = [self.counted.start, self.counted.limit].map(|end| self.before.widen(end));
        let distance = self.before.binary(Binary::Sub, limit, start);
        let farthest = self.before.graph.long(i64::from(most) * i64::from(self.counted.stride));
        self.guard((if self.counted.stride > 0 { Cond::Le } else { Cond::Ge }, distance, farthest));
    }

    /// The counter must not wrap around when it is stepped for the last time.
    pub fn check_wrap(&mut self) {
        if !std::mem::replace(&mut self.has_checked_wrap, true) {
            let stepped = self.last_counter(!self.counted.tests_next);
            let next = self.before.with_constant(Binary::Add, stepped, self.counted.stride.into());
            let (cond, edge) = if self.counted.stride > 0 { (Cond::Le, i32::MAX) } else { (Cond::Ge, i32::MIN) };
            let edge = self.before.graph.long(edge.into());
            self.guard((cond, next, edge));
        }
    }

    fn linear(&self, value: Value) -> Option<Linear> {
        self.counted.linear(self.before.graph, self.cfg, value)
    }

    /// A test of an address's alignment gives the same answer in each iteration, if the steps are aligned.
    fn check_low_bits(&mut self, masked: Value, wanted: Value) -> Option<()> {
        let node = &self.before.graph[masked];
        let (Op::Binary(Binary::And), &[address, mask]) = (node.op, &node.args[..]) else { return None };
        let (ty, address, mask) = (node.ty, self.linear(address)?, self.before.graph.as_constant(mask)?);
        let step = address.scale * i64::from(self.counted.stride);
        if !(0..1 << step.trailing_zeros().min(u16::BITS)).contains(&mask) {
            return None;
        }
        let start = self.before.widen(self.counted.start);
        let first = self.before.evaluate(&address, start);
        let bits = self.before.with_constant(Binary::And, first, mask);
        let bits = self.before.convert(ty, bits);
        self.guard((Cond::Eq, bits, wanted));
        Some(())
    }

    fn check_range(&mut self, (cond, index, bound): (Cond, Value, Value), follows_test: bool) -> Option<()> {
        let (ty, index) = (self.before.graph[index].ty, self.linear(index)?);
        let parts: Vec<Linear> = index.widened.iter().map(|&part| self.linear(part)).collect::<Option<_>>()?;
        // The bounds cost more to compute with each part that is not a constant, and save as much in each iteration.
        let CountedLoop { start, stride, .. } = self.counted;
        let costly = [self.before.graph.as_constant(start).is_none(), stride.abs() > 1, !follows_test];
        let costs = costly.into_iter().filter(|&is_costly| is_costly).count() + index.terms.len() + parts.len();
        if self.counted.trips(self.before.graph) < TRIPS_PER_COST * (1 + costs) as f32 {
            return None;
        }
        self.check_wrap();
        let ends = [self.before.widen(self.counted.start), self.last_counter(follows_test)];
        let ints = Range::full(Type::I32);
        let [least_int, greatest_int] = [ints.low, ints.high].map(|edge| self.before.graph.long(edge));
        for part in &parts {
            let [least, greatest] = self.bounds(part, ends);
            self.guard((Cond::Ge, least, least_int));
            self.guard((Cond::Le, greatest, greatest_int));
        }
        let ([least, greatest], bound) = (self.bounds(&index, ends), self.before.widen(bound));
        let is_int = ty == Type::I32;
        if !is_int {
            let bias = if matches!(cond, Cond::Ult | Cond::Ule) { 0 } else { FARTHEST_LONG };
            let biased = self.before.with_constant(Binary::Add, least, bias);
            let span = self.before.graph.long(bias + FARTHEST_LONG);
            self.guard((Cond::Ult, biased, span));
        }
        let (low, high) = match cond {
            Cond::Ult | Cond::Ule => (is_int.then(|| self.before.graph.long(0)), Some(bound)),
            Cond::Lt | Cond::Le => (is_int.then_some(least_int), Some(bound)),
            _ => (Some(bound), is_int.then_some(greatest_int)),
        };
        // As `x + 1 <= n`, the check of `a[i]` for `i < n` folds to a comparison of the limit itself.
        let least = self.before.with_constant(Binary::Add, least, -i64::from(cond == Cond::Gt));
        let greatest = self.before.with_constant(Binary::Add, greatest, matches!(cond, Cond::Lt | Cond::Ult).into());
        low.inspect(|&low| self.guard((Cond::Ge, least, low)));
        high.inspect(|&high| self.guard((Cond::Le, greatest, high)));
        Some(())
    }

    /// The least and the greatest value of `function`, given the first and the last of the counter.
    fn bounds(&mut self, function: &Linear, ends: [Value; 2]) -> [Value; 2] {
        let [first, last] = ends.map(|counter| self.before.evaluate(function, counter));
        if (function.scale > 0) == (self.counted.stride > 0) { [first, last] } else { [last, first] }
    }

    /// The furthest value of the counter that code after the loop's test, or else before it, can see.
    fn last_counter(&mut self, follows_test: bool) -> Value {
        let CountedLoop { stride, tests_next, .. } = self.counted;
        let steps = i64::from(!follows_test) - i64::from(tests_next);
        let [start, limit] = [self.counted.start, self.counted.limit].map(|end| self.before.widen(end));
        let beyond_limit = self.counted.limit_to_last() + steps * i64::from(stride);
        let mut last = self.before.with_constant(Binary::Add, limit, beyond_limit);
        if stride.abs() > 1 {
            last = self.align(start, last);
        }
        match follows_test {
            true => last,
            false => self.before.binary(if stride > 0 { Binary::Max } else { Binary::Min }, start, last),
        }
    }

    /// The last value up to `bound` that is a whole number of strides from `start`.
    fn align(&mut self, start: Value, bound: Value) -> Value {
        let stride = self.counted.stride.into();
        // Division rounds towards zero, so count from one stride before the start, for the sake of empty loops.
        let origin = self.before.with_constant(Binary::Sub, start, stride);
        let distance = self.before.binary(Binary::Sub, bound, origin);
        let excess = self.before.with_constant(Binary::Rem, distance, stride);
        self.before.binary(Binary::Sub, bound, excess)
    }

    fn guard(&mut self, test: (Cond, Value, Value)) {
        self.before.guard(test, self.reason, self.state);
    }
}
