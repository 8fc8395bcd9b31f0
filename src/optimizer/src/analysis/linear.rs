//! Integers that are linear functions of a loop's counter.

use smallvec::SmallVec;

use super::{Cfg, Induction, Loop};
use crate::ir::{Binary, Graph, Op, Type, Unary, Value};

/// Larger strides and scales are left alone, so that no distance computed from them overflows 64 bits.
pub(super) const LARGEST_FACTOR: i64 = 1 << 20;
const DEEPEST_EXPRESSION: u32 = 6;

/// `scale * counter + constant + Σ terms`, in wrapping arithmetic. The counter is an `int`.
#[derive(Clone, Debug, Default)]
pub struct Linear {
    pub scale: i64,
    pub constant: i64,
    pub terms: SmallVec<[Term; 2]>,
    /// The `int`s that a `long` is made from. The sum is right only while they do not wrap around.
    pub widened: SmallVec<[Value; 1]>,
}

/// A multiple of a value that the loop does not change.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub factor: i64,
    pub value: Value,
    /// `I32` if only the low half of the value counts.
    pub ty: Type,
}

struct Reader<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    id: Loop,
    counter: Value,
    sum: Linear,
}

impl Linear {
    /// `value` as a function of `counter`, if it is linear and not constant.
    pub fn of(graph: &Graph, cfg: &Cfg, id: Loop, counter: Value, value: Value) -> Option<Linear> {
        let ty = Some(graph[value].ty).filter(|ty| ty.is_integer())?;
        let mut reader = Reader { graph, cfg, id, counter, sum: Linear::default() };
        reader.add(Term { factor: 1, value, ty }, DEEPEST_EXPRESSION)?;
        (reader.sum.scale != 0).then_some(reader.sum)
    }
}

impl Reader<'_> {
    /// Adds another variable of the loop, if it moves a whole number of times as fast as the counter.
    fn add_in_step(&mut self, term: Term) -> Option<()> {
        let [other, counter] = [term.value, self.counter].map(|it| Induction::of(self.graph, self.cfg, self.id, it));
        let (other, counter) = other.zip(counter)?;
        other.stride.checked_rem(counter.stride).filter(|&rest| rest == 0)?;
        let factor = term.factor * i64::from(other.stride / counter.stride);
        self.add(Term { value: other.start, ..term }, 0)?;
        self.add(Term { factor, value: self.counter, ty: Type::I32 }, 0)?;
        self.add(Term { factor: -factor, value: counter.start, ty: Type::I32 }, 0)
    }

    fn add(&mut self, term: Term, depth: u32) -> Option<()> {
        let (graph, node) = (self.graph, &self.graph[term.value]);
        let constant =
            |value| graph.as_constant(value).map(|bits| if term.ty == Type::I32 { bits as i32 as i64 } else { bits });
        if !node.ty.is_integer() || term.factor.unsigned_abs() > LARGEST_FACTOR as u64 {
            return None;
        }
        if term.value == self.counter {
            self.sum.scale += term.factor;
        } else if let Some(bits) = constant(term.value) {
            self.sum.constant = self.sum.constant.wrapping_add(term.factor.wrapping_mul(bits));
        } else if self.cfg.is_invariant(graph, self.id, term.value) {
            self.sum.terms.push(term);
        } else if node.op == Op::Param {
            self.add_in_step(term)?;
        } else {
            let depth = depth.checked_sub(1)?;
            let mut add =
                |value, times: i64| self.add(Term { factor: term.factor.checked_mul(times)?, value, ..term }, depth);
            let width = if node.ty == Type::I32 { 32 } else { 64 };
            match (node.op, &node.args[..]) {
                (Op::Binary(Binary::Add), &[a, b]) => add(a, 1).and(add(b, 1))?,
                (Op::Binary(Binary::Sub), &[a, b]) => add(a, 1).and(add(b, -1))?,
                (Op::Binary(Binary::Mul), &[a, b]) => add(a, constant(b)?)?,
                (Op::Binary(Binary::Shl), &[a, b]) => add(a, 1 << constant(b)?.rem_euclid(width))?,
                (Op::Unary(Unary::Neg), &[a]) => add(a, -1)?,
                (Op::Unary(Unary::Convert), &[value]) => {
                    self.sum.widened.extend(Some(value).filter(|_| term.ty == Type::I64 && value != self.counter));
                    self.add(Term { value, ty: Type::I32, ..term }, depth)?;
                }
                _ => return None,
            }
        }
        Some(())
    }
}
