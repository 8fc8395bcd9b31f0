//! Partial escape analysis: allocations, boxes and their locks become values in registers.
//!
//! A *trial* walks the graph and keeps the fields of each *virtual* object in a table instead of in memory. An object
//! that is needed for real on a path much colder than its allocation is allocated there, at a checkpoint. Whenever
//! that does not do, the trial learns that the object must stay as it is, or that a field changes in a loop, and the
//! next trial starts from that. The first trial that learns nothing is applied to the graph.

mod instructions;
mod merges;
mod objects;
mod states;

use rustc_hash::{FxHashMap, FxHashSet};

use self::objects::Objects;
use crate::analysis::Loops;
use crate::ir::{Access, Args, Block, ClassId, Graph, IdSet, Op, State, Table, Type, Value};
use crate::world::World;

const MOST_TRIALS: usize = 8;
const LONGEST_ARRAY: i64 = 32;
/// Keeps the tables that each block copies small.
const MOST_OBJECTS: usize = 96;

/// What the trials so far have found out.
#[derive(Default)]
struct Lessons {
    /// Allocations and parameters that stay real.
    escaping: IdSet<Value>,
    /// Fields that need a parameter at a loop header.
    varying: FxHashMap<(Block, Value), FxHashSet<Access>>,
}

/// The new form of an instruction.
struct Rewrite {
    inst: Value,
    op: Op,
    args: Args,
    state: Option<State>,
}

struct Trial<'a> {
    graph: &'a mut Graph,
    world: &'a dyn World,
    lessons: &'a mut Lessons,
    has_learned: bool,
    /// The allocations and parameters that became virtual. Each names its object.
    names: IdSet<Value>,
    /// For a virtual parameter, the objects that are merged in it.
    sources: FxHashMap<Value, Vec<Value>>,
    /// The objects at the current instruction.
    objects: Objects,
    at_end: Table<Block, Objects>,
    at_header: FxHashMap<Block, merges::Header>,
    /// Whether a state mentions a name, once that is known.
    mentions: Table<State, Option<bool>>,
    replacements: Table<Value, Value>,
    rewrites: Vec<Rewrite>,
    new_params: Vec<(Block, Vec<Value>)>,
    new_insts: Vec<(Block, Vec<Value>)>,
}

pub(super) fn run(graph: &mut Graph, world: &dyn World) -> bool {
    let order = graph.reverse_postorder();
    let Some(mut lessons) = obvious_lessons(graph, world, &order) else { return false };
    let loops = Loops::compute(graph, &order);
    for _ in 0..MOST_TRIALS {
        let mut trial = Trial::new(graph, world, &mut lessons);
        for &block in &order {
            trial.enter(block, &loops);
            trial.walk(block);
            trial.leave(block);
        }
        if !trial.has_learned {
            return trial.apply();
        }
    }
    false
}

/// The class and length of an allocation that could become virtual.
fn candidate(graph: &Graph, world: &dyn World, inst: Value) -> Option<(ClassId, Option<u32>)> {
    let node = &graph[inst];
    let class = || graph.as_constant(node.args[0]).map(|address| ClassId(address as u32));
    match node.op {
        Op::New => class().filter(|&class| world.may_remove_allocation(class)).map(|class| (class, None)),
        Op::NewArray => {
            let length = graph.as_constant(node.args[1]).filter(|length| (0..=LONGEST_ARRAY).contains(length))?;
            Some((class()?, Some(length as u32)))
        }
        Op::Box(class) => Some((class, None)),
        _ => None,
    }
}

/// Finds cheaply the allocations that plainly escape. Gives nothing if that is all of them, as it mostly is.
fn obvious_lessons(graph: &Graph, world: &dyn World, order: &[Block]) -> Option<Lessons> {
    let (mut lessons, mut candidates, mut stores) = (Lessons::default(), Vec::new(), Vec::new());
    for &block in order {
        let mut has_checkpoint = false;
        for &inst in &graph[block].insts {
            let node = &graph[inst];
            match (node.op, &node.args[..]) {
                (Op::New | Op::NewArray | Op::Box(_), _) if candidate(graph, world, inst).is_some() => {
                    candidates.push(inst)
                }
                (Op::New | Op::NewArray, _) => _ = lessons.escaping.insert(inst),
                (Op::Checkpoint, _) => has_checkpoint = true,
                _ if has_checkpoint => {}
                (Op::Store(_), &[base, .., value]) if graph[value].ty == Type::Ref => stores.push((base, value)),
                (Op::Call(_) | Op::Return | Op::Throw, args) => {
                    args.iter().for_each(|&arg| _ = lessons.escaping.insert(arg));
                }
                _ => {}
            }
        }
    }
    for (base, value) in stores.into_iter().rev() {
        if is_real(graph, &lessons, base) {
            lessons.escaping.insert(value);
        }
    }
    candidates.iter().any(|&inst| !lessons.escaping.contains(inst)).then_some(lessons)
}

/// Whether `object` cannot turn out to be virtual.
fn is_real(graph: &Graph, lessons: &Lessons, mut object: Value) -> bool {
    while let Op::Load(_) = graph[object].op {
        object = graph[object].args[0];
    }
    match graph[object].op {
        Op::New | Op::NewArray => lessons.escaping.contains(object),
        Op::Param => graph[object].block == Block::ENTRY,
        _ => true,
    }
}

impl<'a> Trial<'a> {
    fn new(graph: &'a mut Graph, world: &'a dyn World, lessons: &'a mut Lessons) -> Self {
        Trial {
            at_end: Table::filled(graph.blocks.len(), Objects::default()),
            mentions: Table::filled(graph.states.len(), None),
            replacements: Table::filled(graph.nodes.len(), Value::NONE),
            graph,
            world,
            lessons,
            has_learned: false,
            names: IdSet::default(),
            sources: FxHashMap::default(),
            objects: Objects::default(),
            at_header: FxHashMap::default(),
            rewrites: Vec::new(),
            new_params: Vec::new(),
            new_insts: Vec::new(),
        }
    }

    /// What `value` stands for in this trial, which may be a name.
    fn resolve(&self, value: Value) -> Value {
        self.replacements.get(value).copied().filter(|new| new.is_some()).unwrap_or(value)
    }

    /// Changes the graph as this trial found possible, and tells whether that is a change.
    fn apply(self) -> bool {
        let Trial { graph, names, replacements, rewrites, new_params, new_insts, .. } = self;
        let mut changed = false;
        for value in replacements.keys() {
            if names.contains(value) {
                graph.make_virtual(value);
                changed = true;
            } else if replacements[value].is_some() {
                graph.replace(value, replacements[value]);
            }
        }
        for Rewrite { inst, op, args, state } in rewrites {
            (graph[inst].op, graph[inst].args, graph[inst].state) = (op, args, state);
        }
        new_params.into_iter().for_each(|(block, params)| graph[block].params = params);
        new_insts.into_iter().for_each(|(block, insts)| graph[block].insts = insts);
        changed
    }
}
