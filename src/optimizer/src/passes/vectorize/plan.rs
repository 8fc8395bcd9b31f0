//! Whether a loop can run in vectors, and what becomes of each of its instructions.

use super::body::{Item, flatten};
use super::composite::Composite;
use crate::analysis::{Cfg, CountedLoop, Induction};
use crate::ir::{Access, Binary, Cond, Graph, IdSet, Location, MemType, Op, Part, Type, Unary, Value, Vector};

/// The logarithms of the sizes of lanes.
const INT_SHIFT: u8 = 2;
const LONG_SHIFT: u8 = 3;
/// The loop must be expected to fill this many vectors.
const LEAST_VECTORS: f32 = 1.5;

/// What becomes of an instruction whose value is needed in lanes.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Lanes(Vector),
    /// It changes no bit of its operand that matters.
    Same,
    /// It is this operation of a constant and its operand.
    WithConstant(MemType, Binary, i64),
    /// It extends the sign of all but this many upper bits.
    Extend(i32),
    Composite(Composite),
    /// A comparison, perhaps of the swapped operands, and a blend, perhaps of the swapped arms.
    Choose {
        compare: Vector,
        swaps_operands: bool,
        swaps_arms: bool,
    },
}

pub(super) struct Plan {
    pub counted: CountedLoop,
    /// The logarithm of the size of the widest lane.
    shift: u8,
    pub body: Vec<Item>,
    /// The position and the stride of each parameter of the header that takes constant steps, as the counter does.
    pub inductions: Vec<(usize, i32)>,
    /// The values that are linear in the counter. They are computed once for all lanes, and may have a step too.
    pub indexes: IdSet<Value>,
    /// For each item of the body.
    pub steps: Vec<Option<Step>>,
    pub counts_in_lanes: bool,
    /// For each other parameter: its position, and how it accumulates.
    pub reductions: Vec<(usize, Binary)>,
    /// Stores, each with an access that it must be found not to overlap before the loop.
    pub hazards: Vec<[Value; 2]>,
}

impl Plan {
    pub fn of(graph: &mut Graph, cfg: &Cfg, counted: CountedLoop) -> Option<Plan> {
        let body = (counted.is_top_tested(graph, cfg) && counted.stride.abs() == 1)
            .then(|| flatten(graph, cfg, &counted))??;
        let (graph, mut indexes) = (&*graph, IdSet::default());
        let mut inductions = Vec::new();
        for (position, &param) in graph[counted.header].params.iter().enumerate() {
            if let Some(induction) = Induction::of(graph, cfg, counted.id, param) {
                inductions.push((position, induction.stride));
                indexes.insert(param);
            }
        }
        for item in &body {
            if item.access().is_some_and(|access| !is_walk(graph, cfg, &counted, item, access)) {
                return None;
            }
            if counted.linear(graph, cfg, item.value).is_some() {
                let is_scalar = |&arg: &Value| indexes.contains(arg) || cfg.is_invariant(graph, counted.id, arg);
                item.args.iter().all(is_scalar).then_some(())?;
                indexes.insert(item.value);
            }
        }
        let (steps, reductions, hazards) = Default::default();
        let mut plan =
            Plan { counted, shift: 0, body, inductions, indexes, steps, counts_in_lanes: false, reductions, hazards };
        plan.find_reductions(graph)?;
        plan.find_hazards()?;
        let stored =
            plan.body.iter().filter_map(|item| if let Op::Store(it) = item.op { Some(it.ty.shift()) } else { None });
        let narrowest = stored.chain(plan.reductions.first().map(|_| INT_SHIFT)).max()?;
        (narrowest..=LONG_SHIFT).find(|&shift| plan.find_steps(graph, cfg, shift).is_some())?;
        (counted.trips(graph) >= plan.lanes() as f32 * LEAST_VECTORS).then_some(plan)
    }

    pub fn lanes(&self) -> i32 {
        Vector::BYTES >> self.shift
    }

    /// The lane that holds a value of type `ty`: exactly, or an `int`'s low bits.
    pub fn lane(&self, ty: Type) -> Option<MemType> {
        match (ty, self.shift) {
            (Type::I32, 0) => Some(MemType::I8),
            (Type::I32, 1) => Some(MemType::I16),
            (Type::I32, _) => Some(MemType::I32),
            (Type::F32, INT_SHIFT..) => Some(MemType::F32),
            (Type::I64, LONG_SHIFT) => Some(MemType::I64),
            (Type::F64, LONG_SHIFT) => Some(MemType::F64),
            _ => None,
        }
    }

    pub fn part(&self, lane: MemType) -> Part {
        if lane.shift() == self.shift { Part::Whole } else { Part::Half }
    }

    /// Goes backwards, so that it is known which indexes are needed as data.
    fn find_steps(&mut self, graph: &Graph, cfg: &Cfg, shift: u8) -> Option<()> {
        self.shift = shift;
        let mut as_data = IdSet::default();
        let mut steps = vec![None; self.body.len()];
        for (item, step) in self.body.iter().zip(&mut steps).rev() {
            if !self.indexes.contains(item.value) || as_data.contains(item.value) {
                *step = Some(self.step(graph, cfg, item)?);
                item.data().iter().for_each(|&operand| _ = as_data.insert(operand));
            }
        }
        let params = &graph[self.counted.header].params;
        let mut others = params.iter().filter(|&&param| param != self.counted.counter && self.indexes.contains(param));
        others.all(|&param| !as_data.contains(param)).then_some(())?;
        (self.steps, self.counts_in_lanes) = (steps, as_data.contains(self.counted.counter));
        let is_reducible = |&(position, op): &(usize, Binary)| {
            let lane = self.lane(graph[params[position]].ty);
            lane.is_some_and(|lane| Vector::Binary(lane, op).instruction().is_some())
        };
        ((shift >= INT_SHIFT || !self.counts_in_lanes) && self.reductions.iter().all(is_reducible)).then_some(())
    }

    fn step(&self, graph: &Graph, cfg: &Cfg, item: &Item) -> Option<Step> {
        let operand = item.data().first().and_then(|&operand| self.lane(graph[operand].ty));
        let lane = if item.ty == Type::Void { operand? } else { self.lane(item.ty)? };
        let sign = if item.ty == Type::F32 { i32::MIN.into() } else { i64::MIN };
        let is_int = |&operand: &Value| match graph[operand].op {
            Op::Const(bits) => i32::try_from(bits).is_ok(),
            op => op == Op::Unary(Unary::Convert) && graph[graph[operand].args[0]].ty == Type::I32,
        };
        let vector = match item.op {
            Op::Alias => return Some(Step::Same),
            Op::Load(access) => Vector::Load(lane, self.part(lane), access),
            Op::Store(access) if access.ty.shift() == lane.shift() => Vector::Store(self.part(lane), access),
            Op::Store(access) if self.shift == INT_SHIFT => Vector::StoreNarrowed(access),
            Op::Unary(Unary::ExtendI8) => return self.extension(item, MemType::I8),
            Op::Unary(Unary::ExtendI16) => return self.extension(item, MemType::I16),
            Op::Unary(Unary::Neg) if item.ty.is_float() => return Some(Step::WithConstant(lane, Binary::Xor, sign)),
            Op::Unary(Unary::Abs) if item.ty.is_float() => return Some(Step::WithConstant(lane, Binary::And, !sign)),
            Op::Unary(Unary::Neg) => return Some(Step::WithConstant(lane, Binary::Sub, 0)),
            Op::Unary(Unary::Convert) if lane == MemType::I32 && operand?.value_type().is_float() => {
                return Some(Step::Composite(Composite::ToInt(operand?)));
            }
            Op::Unary(Unary::Convert) if self.shift >= INT_SHIFT => Vector::Convert(operand?, lane),
            Op::Unary(Unary::ZeroExtend) => Vector::ZeroExtend,
            Op::Unary(op) if operand == Some(lane) => Vector::Unary(lane, op),
            Op::Binary(Binary::Mul) if lane == MemType::I64 && item.args.iter().all(is_int) => Vector::MultiplyInts,
            Op::Binary(Binary::Mul) if lane == MemType::I64 => return Some(Step::Composite(Composite::MultiplyLongs)),
            Op::Binary(op @ (Binary::Min | Binary::Max)) if item.ty.is_float() => {
                return Some(Step::Composite(Composite::Extremum(lane, op)));
            }
            Op::Binary(op) if !op.is_shift() || cfg.is_invariant(graph, self.counted.id, item.args[1]) => {
                Vector::Binary(lane, op)
            }
            Op::Fma => Vector::Fma(lane),
            Op::Select(cond) if self.shift >= INT_SHIFT => return choice(operand?, cond),
            _ => return None,
        };
        vector.instruction().map(|_| Step::Lanes(vector))
    }

    fn extension(&self, item: &Item, from: MemType) -> Option<Step> {
        let drops_the_rest = |user: &Item| matches!(user.op, Op::Store(access) if access.ty.shift() <= from.shift());
        let mut users = self.body.iter().filter(|user| user.data().contains(&item.value));
        if self.shift <= from.shift() || users.all(drops_the_rest) {
            return Some(Step::Same);
        }
        (self.shift >= INT_SHIFT).then_some(Step::Extend(32 - (8 << from.shift())))
    }

    fn find_reductions(&mut self, graph: &Graph) -> Option<()> {
        let params = &graph[self.counted.header].params;
        let nexts = &graph[graph.terminator(self.counted.latch)].args;
        for (position, &param) in params.iter().enumerate().filter(|&(_, &param)| !self.indexes.contains(param)) {
            let (op, partial) = self.accumulation(param).filter(|_| graph[param].ty.is_integer())?;
            let is_own = nexts.iter().enumerate().all(|(other, next)| partial.contains(next) == (other == position));
            self.reductions.push(is_own.then_some((position, op))?);
        }
        Some(())
    }

    /// The one operation by which the loop adds to `param`, and all the partial results. Nothing else may look at them.
    fn accumulation(&self, param: Value) -> Option<(Binary, Vec<Value>)> {
        let (mut partial, mut kind) = (vec![param], None);
        for item in &self.body {
            let are_partial: Vec<bool> = item.args.iter().map(|arg| partial.contains(arg)).collect();
            let op = match (item.op, &are_partial[..]) {
                _ if !are_partial.contains(&true) => continue,
                (Op::Alias, _) | (Op::Select(_), [false, false, true, true]) => None,
                (Op::Binary(Binary::Sub), [true, false]) => Some(Binary::Add),
                (Op::Binary(op), [true, false] | [false, true]) if is_associative(op) => Some(op),
                _ => return None,
            };
            if op.is_some_and(|op| *kind.get_or_insert(op) != op) {
                return None;
            }
            partial.push(item.value);
        }
        Some((kind?, partial))
    }

    /// A store and another access may share a vector only if they are to the same element in each iteration.
    fn find_hazards(&mut self) -> Option<()> {
        let accesses: Vec<_> = self.body.iter().filter_map(|item| Some((item, item.access()?))).collect();
        for (position, &(later, b)) in accesses.iter().enumerate() {
            for &(earlier, a) in accesses[..position].iter().filter(|(_, a)| a.location == b.location) {
                let gap = (i64::from(a.offset) - i64::from(b.offset)) * i64::from(self.counted.stride);
                match () {
                    () if earlier.op.writes().or(later.op.writes()).is_none() => {}
                    () if a.shift != b.shift => return None,
                    () if earlier.args[1] != later.args[1] => self.hazards.push([earlier.value, later.value]),
                    // If the earlier access is ahead, each lane meets it before the later one, as in the old loop.
                    () if gap >= 0 || gap <= -i64::from(Vector::BYTES) => {}
                    () if earlier.args[0] == later.args[0] => return None,
                    () => self.hazards.push([earlier.value, later.value]),
                }
            }
        }
        Some(())
    }
}

/// Whether an access goes through the elements of one array, one at a time.
fn is_walk(graph: &Graph, cfg: &Cfg, counted: &CountedLoop, item: &Item, access: Access) -> bool {
    let &[base, index, ..] = &item.args[..] else { return false };
    let is_element = matches!(access.location, Location::Element(_)) && access.shift == access.ty.shift();
    is_element
        && cfg.is_invariant(graph, counted.id, base)
        && graph[index].ty == Type::I32
        && counted.linear(graph, cfg, index).is_some_and(|index| index.scale == 1)
}

/// AVX2 compares integers only for equal and greater.
fn choice(compared: MemType, cond: Cond) -> Option<Step> {
    let (cond, swaps_operands, swaps_arms) = match cond {
        _ if compared.value_type().is_float() => (cond, false, false),
        Cond::Eq | Cond::Ne => (Cond::Eq, false, cond == Cond::Ne),
        Cond::Gt | Cond::Le => (Cond::Gt, false, cond == Cond::Le),
        Cond::Lt | Cond::Ge => (Cond::Gt, true, cond == Cond::Ge),
        _ => return None,
    };
    Some(Step::Choose { compare: Vector::Compare(compared, cond), swaps_operands, swaps_arms })
}

fn is_associative(op: Binary) -> bool {
    matches!(op, Binary::Add | Binary::And | Binary::Or | Binary::Xor | Binary::Min | Binary::Max)
}
