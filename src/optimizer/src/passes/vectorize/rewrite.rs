//! Builds the vector loops of a [`Plan`].

use rustc_hash::FxHashMap;

use super::body::Item;
use super::plan::{Plan, Step};
use crate::analysis::Cfg;
use crate::ir::{Access, Args, Binary, Block, Cond, Graph, MemType, Op, Part, Type, Unary, Value, Vector};
use crate::passes::edits::clone::{Substitution, block_like};
use crate::passes::edits::iterations::{copy_iteration, reduced_limit};

/// The most vector instructions that the first loop may have.
const BUDGET: usize = 32;
const MOST_COPIES: usize = 4;
/// An unaligned store takes twice as long. A loop must be expected to do this many to repay single steps at its start.
const ALIGNED_VECTORS: f32 = 48.0;

pub(super) struct Rewrite<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    plan: &'a Plan,
    /// The finished block in which scalars are broadcast.
    setup: Block,
    broadcasts: FxHashMap<(Value, MemType), Value>,
}

/// The body of a vector loop while it is built, and what stands for the old loop's values there.
struct Body {
    block: Block,
    scalars: Substitution,
    vectors: Substitution,
}

pub(super) fn run(graph: &mut Graph, cfg: &Cfg, plan: &Plan) {
    Rewrite { graph, cfg, plan, setup: Block::ENTRY, broadcasts: FxHashMap::default() }.run();
}

impl Rewrite<'_> {
    fn run(mut self) {
        let (plan, counted) = (self.plan, &self.plan.counted);
        let (entries, lanes) = (self.graph[counted.preheader].frequency, plan.lanes() as usize);
        let vectors = self.graph[counted.header].frequency / lanes as f32;
        let fits = |&copies: &usize| plan.steps.len() * copies <= BUDGET && vectors >= entries * 2.0 * copies as f32;
        let copies = [MOST_COPIES, MOST_COPIES / 2].into_iter().find(fits).into_iter().chain([1]);
        let limits: Vec<_> =
            copies.map(|copies| (copies, reduced_limit(self.graph, counted, copies * lanes))).collect();

        let mut starts = self.graph[self.graph.terminator(counted.preheader)].args.clone();
        let rest = block_like(self.graph, counted.header, entries);
        self.graph.remove_terminator(counted.preheader);
        self.graph.terminate(rest, Op::Jump, &self.graph[rest].params.clone(), &[counted.header]);
        let skip = (rest, &starts[..]);
        let mut block =
            self.go_on_if(counted.preheader, (counted.before(), counted.start, limits[limits.len() - 1].1), skip);
        for &pair in &plan.hazards {
            let test = self.are_apart(block, &starts, pair);
            block = self.go_on_if(block, test, skip);
        }
        if let Some(store) =
            self.store_to_align().filter(|_| counted.stride > 0 && vectors >= entries * ALIGNED_VECTORS)
        {
            (block, starts) = self.step_until_aligned(block, &starts, store, rest);
        }
        self.setup = block;
        block = self.graph.add_block(entries);
        self.graph.terminate(self.setup, Op::Jump, &[], &[block]);

        let mut values = starts.clone();
        for &(position, op) in &plan.reductions {
            // All other operations may meet the starting value any number of times.
            let ty = self.graph[starts[position]].ty;
            let neutral =
                if matches!(op, Binary::Add | Binary::Xor) { self.graph.constant(ty, 0) } else { starts[position] };
            values[position] = self.in_lanes(neutral);
        }
        for (number, &(copies, limit)) in limits.iter().enumerate() {
            let frequency = if number == 0 { vectors / copies as f32 } else { entries * 2.0 };
            (block, values) = self.add_loop(block, &values, copies, limit, frequency);
        }
        for &(position, op) in &plan.reductions {
            let (ty, lane) = (self.graph[starts[position]].ty, self.lane_of(starts[position]));
            let reduce = Op::Vector(Vector::Reduce(lane, plan.part(lane), op));
            let total = self.graph.append(block, reduce, ty, &[values[position]], None);
            values[position] = self.graph.append(block, Op::Binary(op), ty, &[total, starts[position]], None);
        }
        self.graph.append(block, Op::Vector(Vector::Leave), Type::Void, &[], None);
        self.graph.terminate(block, Op::Jump, &values, &[rest]);
        let remaining = (entries / vectors / 2.0).min(1.0);
        self.cfg.loops.all[counted.id].blocks.iter().for_each(|&block| self.graph[block].frequency *= remaining);
    }

    fn lane_of(&self, value: Value) -> MemType {
        self.plan.lane(self.graph[value].ty).expect("the plan has a lane for each value")
    }

    /// Ends the open `block` with a test, which goes to `skip` if it fails. Gives the open block that follows.
    fn go_on_if(&mut self, block: Block, (cond, a, b): (Cond, Value, Value), skip: (Block, &[Value])) -> Block {
        let frequency = self.graph[block].frequency;
        let (passed, failed) = (self.graph.add_block(frequency), self.graph.add_block(frequency / 8.0));
        self.graph.terminate(block, Op::Branch(cond), &[a, b], &[passed, failed]);
        self.graph.terminate(failed, Op::Jump, skip.1, &[skip.0]);
        passed
    }

    /// Appends the computation of all indexes, where the header's parameters have these values.
    fn indexes_at(&mut self, block: Block, values: &[Value]) -> Substitution {
        let mut scalars = Substitution::of(&self.graph[self.plan.counted.header].params, values);
        for item in self.plan.body.iter().filter(|item| self.plan.indexes.contains(item.value)) {
            scalars.copy(self.graph, item.value, block);
        }
        scalars
    }

    fn int_op(&mut self, block: Block, op: Binary, a: Value, b: Value) -> Value {
        self.graph.append(block, Op::Binary(op), Type::I32, &[a, b], None)
    }

    /// The test that two accesses are to different arrays, or that the later is not just ahead of the earlier.
    fn are_apart(&mut self, block: Block, starts: &[Value], pair: [Value; 2]) -> (Cond, Value, Value) {
        // In a loop that counts down, to be ahead is to have the lower index.
        let pair = in_order(&pair, self.plan.counted.stride < 0);
        let first_iteration = self.indexes_at(block, starts);
        let [earlier, later] = pair.map(|inst| self.graph[inst].args.clone());
        let [a, b] = pair.map(|inst| match self.graph[inst].op {
            Op::Load(access) | Op::Store(access) => access.offset >> access.shift,
            _ => unreachable!("a hazard is between accesses"),
        });
        let (bias, far) = (self.graph.int(b - a - 1), self.graph.int(self.plan.lanes() - 1));
        let gap = self.int_op(block, Binary::Sub, first_iteration.value(later[1]), first_iteration.value(earlier[1]));
        let lead = self.int_op(block, Binary::Add, gap, bias);
        let select = [earlier[0], later[0], lead, far];
        (Cond::Uge, self.graph.append(block, Op::Select(Cond::Eq), Type::I32, &select, None), far)
    }

    /// The array, the index and the access of the first store of whole vectors.
    fn store_to_align(&self) -> Option<(Value, Value, Access)> {
        self.plan.body.iter().zip(&self.plan.steps).find_map(|(item, step)| match *step {
            Some(Step::Lanes(Vector::Store(Part::Whole, access))) => Some((item.args[0], item.args[1], access)),
            _ => None,
        })
    }

    /// Ends the open block `before` with a loop of less than a vector's worth of plain iterations.
    fn step_until_aligned(
        &mut self,
        before: Block,
        starts: &[Value],
        (array, index, access): (Value, Value, Access),
        rest: Block,
    ) -> (Block, Args) {
        let (counted, entries) = (&self.plan.counted, self.graph[before].frequency);
        let index = self.indexes_at(before, starts).value(index);
        let address = self.graph.append(before, Op::Vector(Vector::Address(access)), Type::I32, &[array, index], None);
        let [zero, mask, shift] = [0, Vector::BYTES - 1, access.shift.into()].map(|int| self.graph.int(int));
        let negated = self.int_op(before, Binary::Sub, zero, address);
        let bytes = self.int_op(before, Binary::And, negated, mask);
        let steps = self.int_op(before, Binary::Ushr, bytes, shift);
        let limit = self.int_op(before, Binary::Add, counted.start, steps);
        // It is said to run seldom, so that it is neither unrolled nor given the best registers.
        let (header, body, after, params) = self.open_loop(before, starts, limit, entries);
        let (end, next, _) = copy_iteration(self.graph, self.cfg, counted, body, &params, rest);
        self.graph.terminate(end, Op::Jump, &next, &[header]);
        (after, params)
    }

    /// Ends the open block `before` with a loop's header. Gives it, the open blocks in and after the loop, and the
    /// parameters.
    fn open_loop(
        &mut self,
        before: Block,
        starts: &[Value],
        limit: Value,
        frequency: f32,
    ) -> (Block, Block, Block, Args) {
        let entries = self.graph[before].frequency;
        let [header, body, after] = [frequency + entries, frequency, entries].map(|it| self.graph.add_block(it));
        let params: Args = starts.iter().map(|&start| self.graph.add_param(header, self.graph[start].ty)).collect();
        let counter = params[self.counter_position()];
        self.graph.terminate(before, Op::Jump, starts, &[header]);
        self.graph.terminate(header, Op::Branch(self.plan.counted.before()), &[counter, limit], &[body, after]);
        (header, body, after, params)
    }

    fn counter_position(&self) -> usize {
        let counted = &self.plan.counted;
        self.graph[counted.header].params.iter().position(|&param| param == counted.counter).expect("it is a parameter")
    }

    /// Ends the open block `before` with a vector loop. Gives the open block after it, and the values that it ends with.
    fn add_loop(
        &mut self,
        before: Block,
        starts: &[Value],
        copies: usize,
        limit: Value,
        frequency: f32,
    ) -> (Block, Args) {
        let (plan, counted) = (self.plan, &self.plan.counted);
        let (header, block, after, params) = self.open_loop(before, starts, limit, frequency);
        let (mut next, counter) = (params.clone(), params[self.counter_position()]);
        let mut body = Body { block, scalars: self.indexes_at(block, &params), vectors: Substitution::default() };
        let counters = plan.counts_in_lanes.then(|| self.emit(block, Vector::Broadcast(MemType::I32), &[counter]));
        // The lanes are in the order of the elements, so going down the first iteration has the last one.
        let lowest = |copy: i32| if counted.stride > 0 { copy * plan.lanes() } else { 1 - (copy + 1) * plan.lanes() };
        for ahead in (0..copies as i32).map(lowest) {
            body.vectors = Substitution::of(&self.graph[counted.header].params, &next);
            if let Some(counters) = counters {
                let ramp = self.ramp(ahead);
                let sum = self.emit(block, Vector::Binary(MemType::I32, Binary::Add), &[counters, ramp]);
                body.vectors.insert(counted.counter, sum);
            }
            for (item, step) in plan.body.iter().zip(&plan.steps).filter_map(|(item, step)| Some((item, (*step)?))) {
                let vector = self.add_step(&body, item, step, ahead);
                body.vectors.insert(item.value, vector);
            }
            for &(position, _) in &plan.reductions {
                next[position] = body.vectors.value(self.graph.jump_arg(counted.latch, position));
            }
        }
        for &(position, stride) in &plan.inductions {
            let ty = self.graph[params[position]].ty;
            let step = self.graph.constant(ty, i64::from(copies as i32 * plan.lanes() * stride));
            next[position] = self.graph.append(block, Op::Binary(Binary::Add), ty, &[params[position], step], None);
        }
        self.graph.terminate(block, Op::Jump, &next, &[header]);
        (after, params)
    }

    /// Appends what `item` does in the iterations whose lowest counter is `ahead` of the present one.
    fn add_step(&mut self, body: &Body, item: &Item, step: Step, ahead: i32) -> Value {
        let block = body.block;
        let is_shifting = matches!(item.op, Op::Binary(op) if op.is_shift());
        let data = item.data().iter().take(if is_shifting { 1 } else { usize::MAX });
        let mut data: Args = data.map(|&operand| self.in_lanes(body.vectors.value(operand))).collect();
        let further = |access: Access| Access { offset: access.offset + (ahead << access.shift), ..access };
        let vector = match step {
            Step::Same => return data[0],
            Step::Lanes(Vector::Load(lane, part, access)) => Vector::Load(lane, part, further(access)),
            Step::Lanes(Vector::Store(part, access)) => Vector::Store(part, further(access)),
            Step::Lanes(Vector::StoreNarrowed(access)) => {
                let mask = self.constant_lanes(Type::I32, (1 << (8 << access.ty.shift())) - 1);
                data[0] = self.emit(block, Vector::Binary(MemType::I32, Binary::And), &[data[0], mask]);
                Vector::StoreNarrowed(further(access))
            }
            Step::Lanes(vector @ Vector::Binary(lane, _)) if is_shifting => {
                data.push(self.shift_counts(item.args[1], lane));
                vector
            }
            Step::Lanes(vector) => vector,
            Step::WithConstant(lane, op, bits) => {
                data.insert(0, self.constant_lanes(item.ty, bits));
                Vector::Binary(lane, op)
            }
            Step::Extend(count) => {
                data.push(self.constant_lanes(Type::I32, count.into()));
                data[0] = self.emit(block, Vector::Binary(MemType::I32, Binary::Shl), &data);
                Vector::Binary(MemType::I32, Binary::Shr)
            }
            Step::Composite(composite) => return composite.expand(self, block, &data),
            Step::Choose { compare, swaps_operands, swaps_arms } => {
                let ([a, b], [yes, no]) = (in_order(&data[..2], swaps_operands), in_order(&data[2..], swaps_arms));
                let mut mask = self.emit(block, compare, &[a, b]);
                let as_integer = |value| if self.lane_of(value).shift() == 3 { MemType::I64 } else { MemType::I32 };
                let (from, to) = (as_integer(item.args[0]), as_integer(item.args[2]));
                if from != to {
                    mask = self.emit(block, Vector::Convert(from, to), &[mask]);
                }
                data = Args::from_slice(&[mask, yes, no]);
                Vector::Blend
            }
        };
        if item.access().is_some() {
            data.insert_from_slice(0, &[item.args[0], body.scalars.value(item.args[1])]);
        }
        let ty = if item.ty == Type::Void { Type::Void } else { Type::Vector };
        self.graph.append(block, Op::Vector(vector), ty, &data, None)
    }

    pub(super) fn emit(&mut self, block: Block, vector: Vector, args: &[Value]) -> Value {
        self.graph.append(block, Op::Vector(vector), Type::Vector, args, None)
    }

    fn before_loops(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.graph.insert_at_end(self.setup, op, ty, args, None)
    }

    /// `first`, `first + 1` and so on, as `int`s.
    fn ramp(&mut self, first: i32) -> Value {
        let bytes = self.graph.long(i64::from_le_bytes(std::array::from_fn(|lane| (first + lane as i32) as u8)));
        let bytes = self.broadcast(bytes, MemType::I64);
        let key = (bytes, MemType::I32);
        self.broadcasts.get(&key).copied().unwrap_or_else(|| {
            let ints =
                self.before_loops(Op::Vector(Vector::Convert(MemType::I8, MemType::I32)), Type::Vector, &[bytes]);
            *self.broadcasts.entry(key).or_insert(ints)
        })
    }

    /// Java takes a count modulo the width, where AVX2 would shift all bits out.
    fn shift_counts(&mut self, count: Value, lane: MemType) -> Value {
        let (mask, ty) = ((8 << lane.shift()) - 1, lane.value_type());
        if let Some(count) = self.graph.as_constant(count) {
            return self.constant_lanes(ty, count & i64::from(mask));
        }
        let operands = [count, self.graph.int(mask)];
        let mut count = self.before_loops(Op::Binary(Binary::And), Type::I32, &operands);
        if ty == Type::I64 {
            count = self.before_loops(Op::Unary(Unary::Convert), ty, &[count]);
        }
        self.broadcast(count, lane)
    }

    pub(super) fn constant_lanes(&mut self, ty: Type, bits: i64) -> Value {
        let constant = self.graph.constant(ty, bits);
        self.in_lanes(constant)
    }

    fn in_lanes(&mut self, value: Value) -> Value {
        if self.graph[value].ty == Type::Vector { value } else { self.broadcast(value, self.lane_of(value)) }
    }

    fn broadcast(&mut self, scalar: Value, lane: MemType) -> Value {
        let (graph, setup) = (&mut *self.graph, self.setup);
        let make = || graph.insert_at_end(setup, Op::Vector(Vector::Broadcast(lane)), Type::Vector, &[scalar], None);
        *self.broadcasts.entry((scalar, lane)).or_insert_with(make)
    }
}

fn in_order(pair: &[Value], is_swapped: bool) -> [Value; 2] {
    [pair[usize::from(is_swapped)], pair[usize::from(!is_swapped)]]
}
