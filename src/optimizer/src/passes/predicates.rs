//! Checks before a counted loop that stand for a guard in all its iterations.
//!
//! The bounds of an index are computed in 64 bits, where they cannot wrap. If both lie within `int`, so do all values
//! between, and the loop's wrapping arithmetic gives just those.

use crate::analysis::{Cfg, CountedLoop, Linear};
use crate::ir::{Binary, Cond, Graph, Op, Reason, State, Type, Unary, Value};

pub(super) struct Predicates {
    counted: CountedLoop,
    state: State,
    has_checked_wrap: bool,
}

impl Predicates {
    pub fn new(counted: CountedLoop, state: State) -> Predicates {
        Predicates { counted, state, has_checked_wrap: false }
    }

    /// If `inst` is a guard that predicates can stand for, adds them to the preheader.
    pub fn replace(&mut self, graph: &mut Graph, cfg: &Cfg, inst: Value) -> bool {
        let (Op::Guard(cond, _), &[a, b]) = (graph[inst].op, &graph[inst].args[..]) else { return false };
        let sides = [Some((cond, a, b)), cond.swap().map(|cond| (cond, b, a))];
        let Some((cond, index, bound)) = sides.into_iter().flatten().find_map(|(cond, index, bound)| {
            let is_ordering = matches!(cond, Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge | Cond::Ult | Cond::Ule);
            let is_simple = is_ordering && cfg.is_invariant(graph, self.counted.id, bound);
            Some((cond, is_simple.then(|| self.counted.linear(graph, cfg, index))??, bound))
        }) else {
            return false;
        };
        let (block, test_block) = (graph[inst].block, graph[self.counted.test].block);
        let follows_test = block != test_block && cfg.dominators.dominates(test_block, block);
        self.check_wrap(graph);
        let first = self.widen(graph, self.counted.start);
        let last = self.last_counter(graph, follows_test);
        let (mut least, mut greatest) = (self.evaluate(graph, &index, first), self.evaluate(graph, &index, last));
        if (index.scale > 0) != (self.counted.stride > 0) {
            (least, greatest) = (greatest, least);
        }
        let bound = self.widen(graph, bound);
        let (low, high) = match cond {
            Cond::Ult | Cond::Ule => (graph.long(0), bound),
            Cond::Lt | Cond::Le => (graph.long(i32::MIN.into()), bound),
            _ => (bound, graph.long(i32::MAX.into())),
        };
        // As `x + 1 <= n`, the check of `a[i]` for `i < n` folds to a comparison of the limit itself.
        let least = self.add_constant(graph, least, -i64::from(cond == Cond::Gt));
        let greatest = self.add_constant(graph, greatest, i64::from(matches!(cond, Cond::Lt | Cond::Ult)));
        self.guard(graph, Cond::Ge, least, low);
        self.guard(graph, Cond::Le, greatest, high);
        true
    }

    /// The counter must not wrap around when it is stepped for the last time.
    fn check_wrap(&mut self, graph: &mut Graph) {
        if !std::mem::replace(&mut self.has_checked_wrap, true) {
            let stepped = self.last_counter(graph, !self.counted.tests_next);
            let next = self.add_constant(graph, stepped, self.counted.stride.into());
            let (cond, edge) = if self.counted.stride > 0 { (Cond::Le, i32::MAX) } else { (Cond::Ge, i32::MIN) };
            let edge = graph.long(edge.into());
            self.guard(graph, cond, next, edge);
        }
    }

    /// The furthest value of the counter that code after the loop's test, or else before it, can see.
    fn last_counter(&self, graph: &mut Graph, follows_test: bool) -> Value {
        let CountedLoop { stride, tests_next, .. } = self.counted;
        let steps = i64::from(!follows_test) - i64::from(tests_next);
        let limit = self.widen(graph, self.counted.limit);
        let mut last = self.add_constant(graph, limit, self.counted.limit_to_last() + steps * i64::from(stride));
        let start = self.widen(graph, self.counted.start);
        if stride.abs() > 1 {
            last = self.align(graph, start, last);
        }
        match follows_test {
            true => last,
            false => self.binary(graph, if stride > 0 { Binary::Max } else { Binary::Min }, start, last),
        }
    }

    /// The last value up to `bound` that is a whole number of strides from `start`.
    fn align(&self, graph: &mut Graph, start: Value, bound: Value) -> Value {
        let stride = graph.long(self.counted.stride.into());
        // Division rounds towards zero, so count from one stride before the start, for the sake of empty loops.
        let origin = self.binary(graph, Binary::Sub, start, stride);
        let distance = self.binary(graph, Binary::Sub, bound, origin);
        let excess = self.binary(graph, Binary::Rem, distance, stride);
        self.binary(graph, Binary::Sub, bound, excess)
    }

    fn evaluate(&self, graph: &mut Graph, index: &Linear, counter: Value) -> Value {
        let scale = graph.long(index.scale);
        let mut sum = self.binary(graph, Binary::Mul, counter, scale);
        for &(factor, invariant) in &index.invariants {
            let (invariant, factor) = (self.widen(graph, invariant), graph.long(factor));
            let term = self.binary(graph, Binary::Mul, invariant, factor);
            sum = self.binary(graph, Binary::Add, sum, term);
        }
        self.add_constant(graph, sum, index.constant)
    }

    fn widen(&self, graph: &mut Graph, value: Value) -> Value {
        graph.insert_at_end(self.counted.preheader, Op::Unary(Unary::Convert), Type::I64, &[value], None)
    }

    fn binary(&self, graph: &mut Graph, op: Binary, a: Value, b: Value) -> Value {
        graph.insert_at_end(self.counted.preheader, Op::Binary(op), Type::I64, &[a, b], None)
    }

    fn add_constant(&self, graph: &mut Graph, a: Value, constant: i64) -> Value {
        if constant == 0 {
            return a;
        }
        let constant = graph.long(constant);
        self.binary(graph, Binary::Add, a, constant)
    }

    fn guard(&self, graph: &mut Graph, cond: Cond, a: Value, b: Value) {
        let op = Op::Guard(cond, Reason::LoopPredicate);
        graph.insert_at_end(self.counted.preheader, op, Type::Void, &[a, b], Some(self.state));
    }
}
