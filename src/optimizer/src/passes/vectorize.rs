//! Does several iterations of a simple counted loop at once, in AVX2 vectors.
//!
//! The loop must be straight code that walks arrays by single steps, with its checks already moved out. It may sum
//! integers or take their extremes, but not floats, whose sums depend on the order.
//!
//! ```text
//! too short, or a store may overlap another access? ----------------------------------.
//! broadcast;  loop of several vectors;  loop of one vector;  reduce  ---> the old loop, for what is left
//! ```
//!
//! All lanes have one size. Narrower loads are extended. If the loop stores bytes or shorts, it computes in lanes of
//! that size, which is right for the operations whose low bits depend only on the low bits of their operands.

use rustc_hash::FxHashMap;

use super::clone::{Substitution, block_like};
use super::unroll::reduced_limit;
use crate::analysis::{Cfg, CountedLoop};
use crate::ir::{Access, Args, Binary, Block, Cond, Graph, Location, MemType, Op, Type, Unary, Value, Vector};

/// The most vector instructions that the first loop may have.
const BUDGET: usize = 32;
const MOST_COPIES: usize = 4;
const LONGEST_BODY: usize = 64;

/// What becomes of one instruction of the loop.
#[derive(Clone, Copy)]
enum Step {
    /// It computes an index, once for all lanes.
    Index,
    Lanes(Vector),
    /// It changes no bit that its lane has.
    Same,
    /// It is this operation of a constant and its operand.
    WithConstant(MemType, Binary, i64),
}

struct Plan {
    counted: CountedLoop,
    /// The logarithm of the size of a lane.
    shift: u8,
    steps: Vec<(Value, Step)>,
    /// For each parameter of the header but the counter: its position, and how it accumulates.
    reductions: Vec<(usize, Binary)>,
    /// Stores, each with an access that it must be found not to overlap before the loop.
    hazards: Vec<[Value; 2]>,
}

pub(super) fn run(graph: &mut Graph) -> bool {
    let cfg = Cfg::compute(graph);
    let innermost = cfg.loops.all.keys().filter(|&id| cfg.loops.all[id].is_innermost);
    let plans: Vec<_> = innermost.filter_map(|id| Plan::of(graph, &cfg, CountedLoop::of(graph, &cfg, id)?)).collect();
    for plan in &plans {
        Rewrite { graph, cfg: &cfg, plan, setup: Block::ENTRY, broadcasts: FxHashMap::default() }.run();
    }
    !plans.is_empty()
}

fn access_of(op: Op) -> Option<Access> {
    if let Op::Load(access) | Op::Store(access) = op { Some(access) } else { None }
}

impl Plan {
    fn of(graph: &Graph, cfg: &Cfg, counted: CountedLoop) -> Option<Plan> {
        let is_simple = counted.is_top_tested(graph, cfg) && counted.stride == 1;
        let blocks = cfg.loops.all[counted.id].blocks.iter().filter(|_| is_simple);
        let insts = blocks.flat_map(|&block| &graph[block].insts).copied();
        let body: Vec<Value> = insts.filter(|&inst| inst != counted.test && graph[inst].op != Op::Jump).collect();
        let params = || graph[counted.header].params.iter().enumerate().filter(|&(_, &param)| param != counted.counter);
        let stored = body
            .iter()
            .filter_map(|&inst| if let Op::Store(access) = graph[inst].op { Some(access.ty.shift()) } else { None });
        let accumulated = params().map(|(_, &param)| if graph[param].ty == Type::I64 { 3 } else { 2 });
        let shift = stored.chain(accumulated).max().filter(|_| body.len() <= LONGEST_BODY)?;
        let mut plan = Plan { counted, shift, steps: Vec::new(), reductions: Vec::new(), hazards: Vec::new() };
        if graph[counted.header].frequency < graph[counted.preheader].frequency * plan.lanes() as f32 * 1.5 {
            return None;
        }
        for &inst in &body {
            plan.steps.push((inst, plan.step(graph, cfg, inst)?));
        }
        for (position, &param) in params() {
            plan.reductions
                .push((position, plan.reduction(graph, &body, param, graph.jump_arg(counted.latch, position))?));
        }
        plan.find_hazards(graph, &body).map(|()| plan)
    }

    fn lanes(&self) -> i32 {
        Vector::BYTES >> self.shift
    }

    /// The lane that holds a value of type `ty`: exactly, or an `int`'s low bits, or an `int` with its sign extended.
    fn lane(&self, ty: Type) -> Option<MemType> {
        match (ty, self.shift) {
            (Type::I32, _) | (Type::I64, 3) => {
                Some([MemType::I8, MemType::I16, MemType::I32, MemType::I64][self.shift as usize])
            }
            (Type::F32, 2) => Some(MemType::F32),
            (Type::F64, 3) => Some(MemType::F64),
            _ => None,
        }
    }

    fn step(&self, graph: &Graph, cfg: &Cfg, inst: Value) -> Option<Step> {
        let (node, counted) = (&graph[inst], &self.counted);
        let is_index = |value| counted.linear(graph, cfg, value).is_some();
        let is_fixed = |value| cfg.is_invariant(graph, counted.id, value);
        if is_index(inst) {
            return Some(Step::Index);
        }
        let data = match (access_of(node.op), &node.args[..]) {
            (Some(access), &[base, index, ref data @ ..]) => {
                let is_element = matches!(access.location, Location::Element(_)) && access.shift == access.ty.shift();
                let is_walk =
                    is_fixed(base) && graph[index].ty == Type::I32 && counted.linear(graph, cfg, index)?.scale == 1;
                (is_element && is_walk).then_some(data)?
            }
            (access, data) => access.is_none().then_some(data)?,
        };
        if data.iter().any(|&operand| is_index(operand)) {
            return None;
        }
        let lane = self.lane(if node.ty == Type::Void { graph[*data.first()?].ty } else { node.ty })?;
        let operand = data.first().map(|&operand| graph[operand].ty);
        let (is_narrow, is_extended) = (self.shift < 2, self.shift == 3 && node.ty == Type::I32);
        let sign = if node.ty == Type::F32 { i32::MIN.into() } else { i64::MIN };
        let vector = match node.op {
            Op::Load(access) => Vector::Load(lane, access),
            Op::Store(access) if access.ty.shift() == self.shift => Vector::Store(access),
            _ if is_extended => return None,
            Op::Unary(Unary::Convert) if (operand, node.ty) == (Some(Type::I32), Type::I64) => return Some(Step::Same),
            Op::Unary(Unary::ExtendI8) if self.shift == 0 => return Some(Step::Same),
            Op::Unary(Unary::ExtendI16) if is_narrow => return Some(Step::Same),
            Op::Unary(Unary::Neg) if node.ty.is_float() => return Some(Step::WithConstant(lane, Binary::Xor, sign)),
            Op::Unary(Unary::Abs) if node.ty.is_float() => return Some(Step::WithConstant(lane, Binary::And, !sign)),
            Op::Unary(Unary::Neg) => return Some(Step::WithConstant(lane, Binary::Sub, 0)),
            Op::Unary(op) if op != Unary::Convert || operand == Some(Type::I32) => Vector::Unary(lane, op),
            Op::Binary(op) if !is_shift(op) || is_fixed(data[1]) => Vector::Binary(lane, op),
            Op::Fma => Vector::Fma(lane),
            _ => return None,
        };
        vector.instruction().map(|_| Step::Lanes(vector))
    }

    /// The operation by which `param` becomes `next`, if it is a chain of one such that nothing else looks into.
    fn reduction(&self, graph: &Graph, body: &[Value], param: Value, next: Value) -> Option<Binary> {
        let jump = graph.terminator(self.counted.latch);
        let users = |value: Value| {
            let insts = body.iter().chain([&jump, &self.counted.test]);
            insts.flat_map(move |&inst| graph[inst].args.iter().filter(move |&&arg| arg == value).map(move |_| inst))
        };
        let (mut link, mut kind) = (param, None);
        loop {
            let mut all = users(link);
            let user = all.next().filter(|_| all.next().is_none())?;
            if user == jump {
                let fills_lane =
                    self.lane(graph[param].ty)?.value_type() == graph[param].ty && graph[param].ty.is_integer();
                return kind.filter(|_| link == next && fills_lane);
            }
            let op = match graph[user].op {
                Op::Binary(Binary::Sub) if graph[user].args[0] == link => Binary::Add,
                Op::Binary(op @ (Binary::Add | Binary::And | Binary::Or | Binary::Xor | Binary::Min | Binary::Max)) => {
                    op
                }
                _ => return None,
            };
            if *kind.get_or_insert(op) != op {
                return None;
            }
            link = user;
        }
    }

    /// A store and another access may share a vector only if they are to the same element in each iteration.
    fn find_hazards(&mut self, graph: &Graph, body: &[Value]) -> Option<()> {
        let accesses: Vec<_> = body.iter().filter_map(|&inst| Some((inst, access_of(graph[inst].op)?))).collect();
        for (position, &(later, b)) in accesses.iter().enumerate() {
            for &(earlier, a) in accesses[..position].iter().filter(|(_, a)| a.location == b.location) {
                let (first, second) = (&graph[earlier], &graph[later]);
                let gap = i64::from(a.offset) - i64::from(b.offset);
                match () {
                    () if first.op.writes().or(second.op.writes()).is_none() => {}
                    () if a.shift != b.shift => return None,
                    () if first.args[1] != second.args[1] => self.hazards.push([earlier, later]),
                    // If the earlier access is ahead, each lane meets it before the later one, as in the old loop.
                    () if gap >= 0 || gap <= -i64::from(Vector::BYTES) => {}
                    () if first.args[0] == second.args[0] => return None,
                    () => self.hazards.push([earlier, later]),
                }
            }
        }
        Some(())
    }
}

fn is_shift(op: Binary) -> bool {
    matches!(op, Binary::Shl | Binary::Shr | Binary::Ushr)
}

struct Rewrite<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    plan: &'a Plan,
    /// The finished block in which scalars are broadcast.
    setup: Block,
    broadcasts: FxHashMap<(Value, MemType), Value>,
}

impl Rewrite<'_> {
    fn run(mut self) {
        let (plan, counted) = (self.plan, &self.plan.counted);
        let (entries, lanes) = (self.graph[counted.preheader].frequency, plan.lanes() as usize);
        let vectors = self.graph[counted.header].frequency / lanes as f32;
        let fits = |&copies: &usize| plan.steps.len() * copies <= BUDGET && vectors >= entries * 2.0 * copies as f32;
        let copies = [MOST_COPIES, MOST_COPIES / 2].into_iter().find(fits);
        let limits: Vec<_> = copies
            .into_iter()
            .chain([1])
            .map(|copies| (copies, reduced_limit(self.graph, counted, copies * lanes)))
            .collect();

        let starts = self.graph[self.graph.terminator(counted.preheader)].args.clone();
        let rest = block_like(self.graph, counted.header, entries);
        self.graph.remove_terminator(counted.preheader);
        self.graph.terminate(rest, Op::Jump, &self.graph[rest].params.clone(), &[counted.header]);
        let skip = (rest, &starts[..]);
        let mut block = self.go_on_if(counted.preheader, (Cond::Lt, counted.start, limits[limits.len() - 1].1), skip);
        for &pair in &plan.hazards {
            let test = self.are_apart(block, pair);
            block = self.go_on_if(block, test, skip);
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
            values[position] = self.broadcast(neutral, self.lane_of(neutral));
        }
        for (number, &(copies, limit)) in limits.iter().enumerate() {
            let frequency = if number == 0 { vectors / copies as f32 } else { entries * 2.0 };
            (block, values) = self.add_loop(block, &values, copies, limit, frequency);
        }
        for &(position, op) in &plan.reductions {
            let (ty, reduce) = (self.graph[starts[position]].ty, Vector::Reduce(self.lane_of(starts[position]), op));
            let total = self.graph.append(block, Op::Vector(reduce), ty, &[values[position]], None);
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

    /// The test that two accesses are to different arrays, or that the later is not just ahead of the earlier.
    fn are_apart(&mut self, block: Block, pair: [Value; 2]) -> (Cond, Value, Value) {
        let mut first_iteration = Substitution::of(&[self.plan.counted.counter], &[self.plan.counted.start]);
        for &(inst, _) in self.plan.steps.iter().filter(|(_, step)| matches!(step, Step::Index)) {
            first_iteration.copy(self.graph, inst, block);
        }
        let graph = &mut *self.graph;
        let [earlier, later] = pair.map(|inst| graph[inst].args.clone());
        let [a, b] = pair.map(|inst| access_of(graph[inst].op).map_or(0, |access| access.offset >> access.shift));
        let (bias, far) = (graph.int(b - a - 1), graph.int(self.plan.lanes() - 1));
        let indexes = [later[1], earlier[1]].map(|index| first_iteration.value(index));
        let gap = graph.append(block, Op::Binary(Binary::Sub), Type::I32, &indexes, None);
        let lead = graph.append(block, Op::Binary(Binary::Add), Type::I32, &[gap, bias], None);
        (Cond::Uge, graph.append(block, Op::Select(Cond::Eq), Type::I32, &[earlier[0], later[0], lead, far], None), far)
    }

    fn broadcast(&mut self, scalar: Value, lane: MemType) -> Value {
        let (graph, setup) = (&mut *self.graph, self.setup);
        *self.broadcasts.entry((scalar, lane)).or_insert_with(|| {
            let is_extended = lane == MemType::I64 && graph[scalar].ty == Type::I32;
            let whole = if is_extended {
                graph.insert_at_end(setup, Op::Unary(Unary::Convert), Type::I64, &[scalar], None)
            } else {
                scalar
            };
            graph.insert_at_end(setup, Op::Vector(Vector::Broadcast(lane)), Type::Vector, &[whole], None)
        })
    }

    /// Ends the open block `before` with a loop. Gives the open block after it, and the values that it ends with.
    fn add_loop(
        &mut self,
        before: Block,
        starts: &[Value],
        copies: usize,
        limit: Value,
        frequency: f32,
    ) -> (Block, Args) {
        let counted = &self.plan.counted;
        let entries = self.graph[before].frequency;
        let [header, body, after] =
            [frequency + entries, frequency, entries].map(|frequency| self.graph.add_block(frequency));
        let params: Args = starts.iter().map(|&start| self.graph.add_param(header, self.graph[start].ty)).collect();
        let old_params = self.graph[counted.header].params.clone();
        let mut values = Substitution::of(&old_params, &params);
        let counter = values.value(counted.counter);
        self.graph.terminate(before, Op::Jump, starts, &[header]);
        self.graph.terminate(header, Op::Branch(Cond::Lt), &[counter, limit], &[body, after]);
        for copy in 0..copies as i32 {
            for &(inst, step) in &self.plan.steps {
                self.add_step(body, &mut values, inst, step, copy * self.plan.lanes());
            }
            for &(position, _) in &self.plan.reductions {
                values.insert(old_params[position], values.value(self.graph.jump_arg(counted.latch, position)));
            }
        }
        let stride = self.graph.int(copies as i32 * self.plan.lanes());
        values.insert(
            counted.counter,
            self.graph.append(body, Op::Binary(Binary::Add), Type::I32, &[counter, stride], None),
        );
        let next: Args = old_params.iter().map(|&param| values.value(param)).collect();
        self.graph.terminate(body, Op::Jump, &next, &[header]);
        (after, params)
    }

    /// Appends what `inst` does in the iterations that start `ahead` of the counter.
    fn add_step(&mut self, body: Block, values: &mut Substitution, inst: Value, step: Step, ahead: i32) {
        let mut args: Args = self.graph[inst].args.iter().map(|&arg| values.value(arg)).collect();
        let further = |access: Access| Access { offset: access.offset + (ahead << access.shift), ..access };
        let (vector, first_data) = match step {
            Step::Index => {
                if ahead == 0 {
                    values.copy(self.graph, inst, body);
                }
                return;
            }
            Step::Same => return values.insert(inst, self.in_lanes(args[0])),
            Step::Lanes(Vector::Load(lane, access)) => (Vector::Load(lane, further(access)), 2),
            Step::Lanes(Vector::Store(access)) => (Vector::Store(further(access)), 2),
            Step::Lanes(vector @ Vector::Binary(lane, op)) if is_shift(op) => {
                let mask = (8 << lane.shift()) - 1;
                args[1] = match self.graph.as_constant(args[1]) {
                    Some(count) => self.graph.int(count as i32 & mask),
                    None => {
                        let operands = [args[1], self.graph.int(mask)];
                        self.graph.insert_at_end(self.setup, Op::Binary(Binary::And), Type::I32, &operands, None)
                    }
                };
                (vector, 0)
            }
            Step::Lanes(vector) => (vector, 0),
            Step::WithConstant(lane, op, bits) => {
                args.insert(0, self.graph.constant(self.graph[inst].ty, bits));
                (Vector::Binary(lane, op), 0)
            }
        };
        args[first_data..].iter_mut().for_each(|arg| *arg = self.in_lanes(*arg));
        let ty = if self.graph[inst].ty == Type::Void { Type::Void } else { Type::Vector };
        values.insert(inst, self.graph.append(body, Op::Vector(vector), ty, &args, None));
    }

    fn in_lanes(&mut self, value: Value) -> Value {
        if self.graph[value].ty == Type::Vector { value } else { self.broadcast(value, self.lane_of(value)) }
    }
}
