//! The IR as text, which [`parse`](super::parse) reads back, and as a Graphviz graph.
//!
//! ```text
//! b0(v0:ref, v1:i32) 1:
//!   state s0 256 3 reexecute [v0, _] [v1] []
//!   null_check v0 @s0
//!   v2:i32 = load.i32.12.0.field7.none v0
//!   branch.lt v2, 100 -> b1, b2
//! ```
//!
//! A block's header ends with its frequency. An operation's payload follows its name, separated by dots. Constants
//! stand in place: `1`, `1L`, `1.5F`, `1.5D`, `null`, `object4096` (by its root cell) and `thread`. A state lists its
//! method, bytecode index, locals, stack and locks, then its caller and virtual objects. Values, blocks and states
//! are numbered in the order in which they are printed, so that equal graphs print alike.

use std::fmt::{self, Display, Formatter, Write};

use super::{Access, Block, Entry, Graph, Location, Op, OsrSlot, State, Table, Target, Type, Value, Vector};

impl Display for Location {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Location::Field(field) => write!(f, "field{field}"),
            Location::Element(ty) => write!(f, "element_{ty}"),
            Location::Immutable => f.write_str("immutable"),
            Location::Any => f.write_str("any"),
            Location::Native => f.write_str("native"),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}.{}.{}", self.ty, self.offset, self.shift, self.location, self.barrier)
    }
}

impl Display for Vector {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Vector::Load(lane, part, access) => write!(f, "load.{lane}.{part}.{access}"),
            Vector::Store(part, access) => write!(f, "store.{part}.{access}"),
            Vector::StoreNarrowed(access) => write!(f, "store_narrowed.{access}"),
            Vector::Address(access) => write!(f, "address.{access}"),
            Vector::Convert(from, to) => write!(f, "convert.{from}.{to}"),
            Vector::ZeroExtend => f.write_str("zero_extend"),
            Vector::MultiplyInts => f.write_str("multiply_ints"),
            Vector::MultiplyHalves => f.write_str("multiply_halves"),
            Vector::Truncate(from) => write!(f, "truncate.{from}"),
            Vector::Compare(lane, cond) => write!(f, "compare.{lane}.{cond}"),
            Vector::Blend => f.write_str("blend"),
            Vector::Broadcast(lane) => write!(f, "broadcast.{lane}"),
            Vector::Unary(lane, op) => write!(f, "unary.{lane}.{op}"),
            Vector::Binary(lane, op) => write!(f, "binary.{lane}.{op}"),
            Vector::Fma(lane) => write!(f, "fma.{lane}"),
            Vector::Reduce(lane, part, op) => write!(f, "reduce.{lane}.{part}.{op}"),
            Vector::Leave => f.write_str("leave"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let name: &str = self.into();
        match self {
            Op::Unary(op) => op.fmt(f),
            Op::Binary(op) => op.fmt(f),
            Op::Select(cond) | Op::Branch(cond) => write!(f, "{name}.{cond}"),
            Op::Load(access) | Op::Store(access) => write!(f, "{name}.{access}"),
            Op::Atomic(op, access) => write!(f, "{name}.{op}.{access}"),
            Op::Fence(fence) => write!(f, "{name}.{fence}"),
            Op::Box(class) => write!(f, "{name}.{}", class.0),
            Op::Guard(cond, reason) => write!(f, "{name}.{cond}.{reason}"),
            Op::Deopt(reason) => write!(f, "{name}.{reason}"),
            Op::PureCall(address) | Op::Kernel(address, None) => write!(f, "{name}.{address}"),
            Op::Kernel(address, Some(writes)) => write!(f, "{name}.{address}.{writes}"),
            Op::Vector(op) => write!(f, "{name}.{op}"),
            Op::Call(Target::Direct(method)) => write!(f, "{name}.direct.{}", method.0),
            Op::Call(Target::Virtual(method)) => write!(f, "{name}.virtual.{}", method.0),
            Op::Call(Target::Interface(method)) => write!(f, "{name}.interface.{}", method.0),
            Op::Call(Target::Indirect) => write!(f, "{name}.indirect"),
            Op::Call(Target::Runtime(address)) => write!(f, "{name}.runtime.{address}"),
            _ => f.write_str(name),
        }
    }
}

/// Gives numbers in the order of first mention.
struct Numbering<K> {
    numbers: Table<K, Option<u32>>,
    next: u32,
}

impl<K: super::Id> Numbering<K> {
    fn new(len: usize) -> Self {
        Numbering { numbers: Table::filled(len, None), next: 0 }
    }

    fn of(&mut self, key: K) -> u32 {
        *self.numbers[key].get_or_insert_with(|| {
            self.next += 1;
            self.next - 1
        })
    }
}

struct Printer<'g> {
    graph: &'g Graph,
    order: Vec<Block>,
    values: Numbering<Value>,
    blocks: Numbering<Block>,
    states: Numbering<State>,
}

impl Printer<'_> {
    fn new(graph: &Graph) -> Printer<'_> {
        let order = graph.reverse_postorder();
        let mut blocks = Numbering::new(graph.blocks.len());
        for &block in &order {
            blocks.of(block);
        }
        let (values, states) = (Numbering::new(graph.nodes.len()), Numbering::new(graph.states.len()));
        Printer { graph, order, values, blocks, states }
    }

    fn value(&mut self, value: Value) -> String {
        if !value.is_some() {
            return "_".into();
        }
        match (self.graph[value].op, self.graph[value].ty) {
            (Op::Const(_), Type::Ref) => "null".into(),
            (Op::Const(bits), Type::I64) => format!("{bits}L"),
            (Op::Const(bits), Type::F32) => format!("{}F", f32::from_bits(bits as u32)),
            (Op::Const(bits), Type::F64) => format!("{}D", f64::from_bits(bits as u64)),
            (Op::Const(bits), _) => bits.to_string(),
            (Op::Object(cell), _) => format!("object{}", cell.0),
            (Op::Thread, _) => "thread".into(),
            (Op::Virtual, _) => format!("virtual{}", self.values.of(value)),
            _ => format!("v{}", self.values.of(value)),
        }
    }

    fn list(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn definition(&mut self, value: Value) -> String {
        format!("{}:{}", self.value(value), self.graph[value].ty)
    }

    /// Prints `state` and its callers, unless they have been printed.
    fn state(&mut self, out: &mut impl Write, state: State) -> fmt::Result {
        if self.states.numbers[state].is_some() {
            return Ok(());
        }
        let frame = &self.graph[state];
        if let Some(caller) = frame.caller {
            self.state(out, caller)?;
        }
        write!(out, "  state s{} {} {} {}", self.states.of(state), frame.method.0, frame.bci, frame.resume)?;
        for part in [frame.locals(), frame.stack(), frame.locks()] {
            write!(out, " [{}]", self.list(part))?;
        }
        if let Some(caller) = frame.caller {
            write!(out, " in s{}", self.states.of(caller))?;
        }
        for object in &frame.objects {
            write!(out, " {} {}", self.value(object.name), object.class.0)?;
            if let Some(length) = object.length {
                write!(out, " length {length}")?;
            }
            if let Some(cache) = object.cache {
                write!(out, " cache {} {}", cache.array.0, cache.low)?;
            }
            let fields = object.fields.iter().map(|it| format!("{} {} {}", it.offset, it.ty, self.value(it.value)));
            write!(out, " [{}]", fields.collect::<Vec<_>>().join(", "))?;
        }
        writeln!(out)
    }

    fn block(&mut self, out: &mut impl Write, block: Block) -> fmt::Result {
        let data = &self.graph[block];
        let params: Vec<_> = data.params.iter().map(|&param| self.definition(param)).collect();
        writeln!(out, "b{}({}) {}:", self.blocks.of(block), params.join(", "), data.frequency)?;
        for &inst in &data.insts {
            let node = &self.graph[inst];
            if let Some(state) = node.state {
                self.state(out, state)?;
            }
            out.write_str("  ")?;
            if node.ty != Type::Void {
                write!(out, "{} = ", self.definition(inst))?;
            }
            write!(out, "{}", node.op)?;
            if let Op::Switch(table) = node.op {
                self.graph.jump_tables[table as usize].iter().try_for_each(|target| write!(out, ".{target}"))?;
            }
            if !node.args.is_empty() {
                write!(out, " {}", self.list(&node.args))?;
            }
            if let Some(state) = node.state {
                write!(out, " @s{}", self.states.of(state))?;
            }
            if node.op.is_terminator() && !data.succs.is_empty() {
                let succs: Vec<_> = data.succs.iter().map(|&succ| format!("b{}", self.blocks.of(succ))).collect();
                write!(out, " -> {}", succs.join(", "))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Entry::Osr { bci, slots } = &self.entry {
            write!(f, "osr {bci}")?;
            for slot in slots {
                match slot {
                    OsrSlot::Local(index) => write!(f, " local{index}")?,
                    OsrSlot::Lock(index) => write!(f, " lock{index}")?,
                }
            }
            writeln!(f)?;
        }
        let mut printer = Printer::new(self);
        printer.order.clone().into_iter().try_for_each(|block| printer.block(f, block))
    }
}

/// Displays a graph in the DOT language, with one box for each block.
pub struct Graphviz<'g>(pub &'g Graph);

impl Display for Graphviz<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut printer = Printer::new(self.0);
        writeln!(f, "digraph {{\n  node [shape=box, fontname=monospace];")?;
        for block in printer.order.clone() {
            let mut text = String::new();
            printer.block(&mut text, block)?;
            let code = text.lines().filter(|line| !line.starts_with("  state "));
            let number = printer.blocks.of(block);
            writeln!(f, "  b{number} [label=\"{}\\l\"];", code.collect::<Vec<_>>().join("\\l"))?;
            for &succ in &self.0[block].succs {
                writeln!(f, "  b{number} -> b{};", printer.blocks.of(succ))?;
            }
        }
        writeln!(f, "}}")
    }
}
