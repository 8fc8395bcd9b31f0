//! Random programs go through lowering and allocation to the checker, which is itself shown some faults.

use fastrand::Rng;

use super::{Allocation, Edit, check};
use crate::backend::Options;
use crate::backend::lir::{Function, Span};
use crate::backend::lower::lower;
use crate::ir::*;

const OPTIONS: Options = Options { avx2: true, implicit_null_checks: true, verify: true };
const TYPES: [Type; 5] = [Type::I32, Type::I32, Type::Ref, Type::Ref, Type::F64];

/// Builds structured code over more variables than there are registers.
struct Generator {
    graph: Graph,
    random: Rng,
    block: Block,
    variables: Vec<Value>,
}

impl Generator {
    fn program(seed: u64) -> Graph {
        let (mut graph, mut random) = (Graph::new(MethodId(64), Entry::Call), Rng::with_seed(seed));
        let count = random.usize(5..50);
        let variables = TYPES.into_iter().cycle().take(count).map(|ty| graph.add_param(Block::ENTRY, ty)).collect();
        let mut generator = Generator { graph, random, block: Block::ENTRY, variables };
        generator.statements(3);
        let arguments = generator.variables.clone();
        generator.with_state(Op::Call(Target::Direct(MethodId(128))), Type::Void, &arguments);
        generator.graph.terminate(generator.block, Op::Return, &[], &[]);
        generator.graph
    }

    fn variable(&mut self, ty: Type) -> usize {
        let numbers = (0..self.variables.len()).filter(|&number| TYPES[number % TYPES.len()] == ty);
        self.random.choice(numbers.collect::<Vec<_>>()).unwrap()
    }

    fn any(&mut self, ty: Type) -> Value {
        let number = self.variable(ty);
        match (self.random.u8(..10), ty) {
            (0, Type::Ref) => self.graph.object(RootCell(self.random.u32(1..4) * 8)),
            (0, _) => self.graph.constant(ty, self.random.i64(1..4)),
            _ => self.variables[number],
        }
    }

    fn with_state(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let values: Box<[Value]> =
            self.variables.iter().map(|&value| if self.random.bool() { value } else { Value::NONE }).collect();
        let (method, resume, local_count) = (MethodId(64), Resume::Reexecute, values.len() as u16);
        let frame =
            FrameState { caller: None, method, bci: 0, resume, local_count, stack_count: 0, values, objects: vec![] };
        let state = op.needs_state().then(|| self.graph.states.push(frame));
        self.graph.append(self.block, op, ty, args, state)
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.usize(..10) {
            match self.random.u8(..12) {
                0 | 1 if depth > 0 => self.conditional(depth - 1),
                2 if depth > 0 => self.repetition(depth - 1),
                _ => self.instruction(),
            }
        }
    }

    fn instruction(&mut self) {
        use Type::*;
        let element = |ty: MemType| Access { shift: ty.shift(), ..Access::new(ty, 16, Location::Element(ty)) };
        let field = |ty| Access::new(ty, 8, Location::Field(1));
        let integer =
            [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div, Binary::Shl, Binary::RotateLeft, Binary::Min];
        let choices: [(Op, Type, &[Type]); 15] = [
            (Op::Binary(integer[self.random.usize(..integer.len())]), I32, &[I32, I32]),
            (Op::Binary(Binary::Sub), F64, &[F64, F64]),
            (Op::Select(Cond::Lt), Ref, &[I32, I32, Ref, Ref]),
            (Op::Load(element(MemType::Ref)), Ref, &[Ref, I32]),
            (Op::Load(element(MemType::F64)), F64, &[Ref, I32]),
            (Op::Load(field(MemType::I32)), I32, &[Ref]),
            (Op::Store(Access { barrier: Barrier::Full, ..element(MemType::Ref) }), Void, &[Ref, I32, Ref]),
            (Op::Atomic(Atomic::CompareAndSet, element(MemType::I32)), I32, &[Ref, I32, I32, I32]),
            (Op::NullCheck, Void, &[Ref]),
            (Op::Guard(Cond::Ult, Reason::RangeCheck), Void, &[I32, I32]),
            (Op::Poll, Void, &[]),
            (Op::NewArray, Ref, &[I32, I32]),
            (Op::MonitorEnter, Void, &[Ref]),
            (Op::Kernel(64, None), I32, &[Ref, F64]),
            (Op::Call(Target::Virtual(MethodId(128))), F64, &[Ref, F64, I32]),
        ];
        let (op, ty, operands) = choices[self.random.usize(..choices.len())];
        let args: Vec<Value> = operands.iter().map(|&ty| self.any(ty)).collect();
        let result = self.with_state(op, ty, &args);
        if ty != Void {
            let number = self.variable(ty);
            self.variables[number] = result;
        }
    }

    fn branch(&mut self, frequencies: [f32; 2]) -> [Block; 2] {
        let (args, sides) =
            ([self.any(Type::I32), self.any(Type::I32)], frequencies.map(|it| self.graph.add_block(it)));
        self.graph.terminate(self.block, Op::Branch(Cond::Lt), &args, &sides);
        sides
    }

    /// Jumps to a block that has a parameter for each of the variables with these `numbers`.
    fn jump(&mut self, target: Block, numbers: &[usize]) {
        let args: Vec<Value> = numbers.iter().map(|&number| self.variables[number]).collect();
        self.graph.terminate(self.block, Op::Jump, &args, &[target]);
    }

    fn enter(&mut self, block: Block, numbers: &[usize]) {
        self.block = block;
        for &number in numbers {
            self.variables[number] = self.graph.add_param(block, TYPES[number % TYPES.len()]);
        }
    }

    fn some_variables(&mut self) -> Vec<usize> {
        (0..self.variables.len()).filter(|_| self.random.u8(..3) == 0).collect()
    }

    fn conditional(&mut self, depth: u32) {
        let (frequency, share) = (self.graph[self.block].frequency, [0.5, 0.01, 0.9][self.random.usize(..3)]);
        let (before, merged, merge) = (self.variables.clone(), self.some_variables(), self.graph.add_block(frequency));
        for side in self.branch([frequency * share, frequency * (1.0 - share)]) {
            self.block = side;
            self.statements(depth);
            self.jump(merge, &merged);
            self.variables.clone_from(&before);
        }
        self.enter(merge, &merged);
    }

    fn repetition(&mut self, depth: u32) {
        let (frequency, carried) = (self.graph[self.block].frequency, self.some_variables());
        let header = self.graph.add_block(frequency * 10.0);
        self.jump(header, &carried);
        self.enter(header, &carried);
        let (at_header, [body, exit]) = (self.variables.clone(), self.branch([frequency * 9.0, frequency]));
        self.block = body;
        self.statements(depth);
        // Variables that change places make cycles of moves.
        let exchanged = [self.variable(Type::I32), self.variable(Type::I32)];
        self.variables.swap(exchanged[0], exchanged[1]);
        self.jump(header, &carried);
        (self.block, self.variables) = (exit, at_header);
    }
}

fn allocate(graph: &Graph, options: Options) -> (Function, Allocation) {
    let function = lower(graph, options);
    let allocation = Allocation::compute(&function);
    (function, allocation)
}

#[test]
fn random_programs_are_allocated_correctly() {
    for seed in 0..1500 {
        let graph = Generator::program(seed);
        verify(&graph).unwrap();
        let (function, allocation) = allocate(&graph, Options { avx2: seed % 2 == 0, ..OPTIONS });
        check(&function, &allocation).unwrap_or_else(|fault| panic!("seed {seed}: {fault}\n{graph}"));
    }
}

const LOOP_WITH_RARE_CALL: &str = "
    b0(array:ref, n:i32, unused:i32) 1:
      jump 0, 0 -> b1
    b1(i:i32, sum:i32) 1000:
      state s0 1 4 reexecute [array, n, i, sum, unused] [] []
      poll @s0
      branch.lt i, n -> b2, b6
    b2() 999:
      x:i32 = load.i32.16.2.element_i32.none array, i
      branch.eq x, 0 -> b3, b4
    b3() 0.1:
      call.direct.64 @s0
      jump -> b5
    b4() 999:
      jump -> b5
    b5() 999:
      total:i32 = add sum, x
      next:i32 = add i, 1
      jump next, total -> b1
    b6() 1:
      return sum";

#[test]
fn rare_call_costs_the_hot_path_nothing() {
    let (function, allocation) = allocate(&parse(LOOP_WITH_RARE_CALL).unwrap(), OPTIONS);
    check(&function, &allocation).unwrap();
    for block in function.blocks.keys().filter(|&block| function.blocks[block].frequency > 100.0) {
        let (edge, insts) = (&allocation.edges[block], function.blocks[block].insts.range());
        let spans = insts.map(|at| allocation.assignments[at].edits).chain([edge.spills, edge.addresses]);
        assert_eq!(spans.flat_map(|span| allocation.edits(span)).count(), 0);
        assert_eq!(allocation.stored_params(&function, block).count(), 0);
        assert!(allocation.edge_moves[edge.moves.range()].iter().all(|step| step.from == step.to));
    }
}

#[test]
fn checker_finds_a_reference_missing_from_a_stack_map() {
    let (function, mut allocation) = allocate(&parse(LOOP_WITH_RARE_CALL).unwrap(), OPTIONS);
    allocation.snapshots.iter_mut().for_each(|snapshot| snapshot.references = Span::default());
    assert!(check(&function, &allocation).is_err());
}

#[test]
fn checker_finds_a_missing_spill() {
    let (function, mut allocation) = allocate(&parse(LOOP_WITH_RARE_CALL).unwrap(), OPTIONS);
    for edit in &mut allocation.edits {
        if let Edit::Spill { vreg, from } = *edit {
            *edit = Edit::Fill { vreg, to: from, from: super::Place::Register(from) };
        }
    }
    assert!(check(&function, &allocation).is_err());
}
