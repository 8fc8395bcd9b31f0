//! The graph: arenas of nodes, blocks and frame states, and the edits that all passes share.

use std::ops::{Index, IndexMut};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{FrameState, Id, MethodId, ObjectStamp, Op, RootCell, State, Table, Type};

crate::ir::define_id! {
    /// Names an instruction and the value that it defines.
    pub Value, "v"
}

crate::ir::define_id! {
    pub Block, "b"
}

impl Value {
    /// A dead slot of a frame state.
    pub const NONE: Value = Value(u32::MAX);

    #[inline]
    pub fn is_some(self) -> bool {
        self != Value::NONE
    }
}

impl Block {
    pub const ENTRY: Block = Block(0);
}

pub type Args = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub args: Args,
    pub state: Option<State>,
    /// Where it is defined; the entry block for a floating node.
    pub block: Block,
    /// What is known of a reference wherever it is used.
    pub stamp: ObjectStamp,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    /// Ends with the terminator.
    pub insts: Vec<Value>,
    pub preds: SmallVec<[Block; 4]>,
    pub succs: SmallVec<[Block; 4]>,
    /// How often it runs for each run of the entry block.
    pub frequency: f32,
}

/// A slot of the interpreter frame that on-stack replacement takes over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OsrSlot {
    Local(u16),
    /// A locked object, counted from the oldest. The lock passes to the optimized frame.
    Lock(u16),
}

/// What the parameters of the entry block are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// The method's arguments.
    Call,
    /// These slots of a frame that is at the loop header `bci`. Operands are numbered after the locals.
    Osr { bci: u16, slots: Vec<OsrSlot> },
}

/// The code of one compilation. Removed nodes and unreachable blocks stay in the arenas: walk from the entry.
#[derive(Clone, Debug)]
pub struct Graph {
    pub method: MethodId,
    pub entry: Entry,
    pub nodes: Table<Value, Node>,
    pub blocks: Table<Block, BlockData>,
    pub states: Table<State, FrameState>,
    /// For each `Op::Switch`: by index, the position of the target among the block's successors.
    pub jump_tables: Vec<Vec<u32>>,
    floating: FxHashMap<(Op, Type), Value>,
    /// The constants that are no addresses, though they are large enough.
    numbers: FxHashSet<i64>,
}

impl Graph {
    /// A graph with an empty entry block.
    pub fn new(method: MethodId, entry: Entry) -> Graph {
        let mut graph = Graph {
            method,
            entry,
            nodes: Table::with_capacity(256),
            blocks: Table::with_capacity(32),
            states: Table::with_capacity(32),
            jump_tables: Vec::new(),
            numbers: FxHashSet::default(),
            floating: FxHashMap::default(),
        };
        graph.add_block(1.0);
        graph
    }

    pub fn add_block(&mut self, frequency: f32) -> Block {
        self.blocks.push(BlockData { frequency, ..BlockData::default() })
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.add_node(block, Op::Param, ty, &[], None);
        self[block].params.push(param);
        param
    }

    /// Makes a node of `block`, which the caller is to place among the block's instructions.
    #[inline]
    pub fn add_node(&mut self, block: Block, op: Op, ty: Type, args: &[Value], state: Option<State>) -> Value {
        self.nodes.push(Node { op, ty, args: Args::from_slice(args), state, block, stamp: ObjectStamp::ANY })
    }

    #[inline]
    pub fn append(&mut self, block: Block, op: Op, ty: Type, args: &[Value], state: Option<State>) -> Value {
        let value = self.add_node(block, op, ty, args, state);
        self[block].insts.push(value);
        value
    }

    /// Adds an instruction to a finished block, just before its terminator.
    pub fn insert_at_end(&mut self, block: Block, op: Op, ty: Type, args: &[Value], state: Option<State>) -> Value {
        let value = self.add_node(block, op, ty, args, state);
        let insts = &mut self[block].insts;
        insts.insert(insts.len() - 1, value);
        value
    }

    /// Ends `block` with a terminator that has no state, and links it to its successors.
    pub fn terminate(&mut self, block: Block, op: Op, args: &[Value], succs: &[Block]) {
        self.append(block, op, Type::Void, args, None);
        for &succ in succs {
            self.link(block, succ);
        }
    }

    pub fn link(&mut self, from: Block, to: Block) {
        self[from].succs.push(to);
        self[to].preds.push(from);
    }

    /// Removes the terminator of `block` and its outgoing edges.
    pub fn remove_terminator(&mut self, block: Block) {
        self[block].insts.pop();
        self.unlink_successors(block);
    }

    pub fn replace_pred(&mut self, block: Block, old: Block, new: Block) {
        self[block].preds.iter_mut().filter(|pred| **pred == old).for_each(|pred| *pred = new);
    }

    /// Moves the instructions of `block` from `position` on, and its outgoing edges, to a new block.
    pub fn split_off(&mut self, block: Block, position: usize) -> Block {
        let tail = self.add_block(self[block].frequency);
        let (insts, succs) = (self[block].insts.split_off(position), std::mem::take(&mut self[block].succs));
        insts.iter().for_each(|&inst| self[inst].block = tail);
        succs.iter().for_each(|&succ| self.replace_pred(succ, block, tail));
        (self[tail].insts, self[tail].succs) = (insts, succs);
        tail
    }

    pub fn unlink_successors(&mut self, block: Block) {
        for succ in std::mem::take(&mut self[block].succs) {
            self[succ].preds.retain(|pred| *pred != block);
        }
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        *self[block].insts.last().expect("a finished block has a terminator")
    }

    /// The argument that `pred` passes for the parameter at `position` of its successor.
    #[inline]
    pub fn jump_arg(&self, pred: Block, position: usize) -> Value {
        self[self.terminator(pred)].args[position]
    }

    /// The one node of a floating operation.
    pub fn floating(&mut self, op: Op, ty: Type) -> Value {
        let nodes = &mut self.nodes;
        let make = || {
            nodes.push(Node { op, ty, args: Args::new(), state: None, block: Block::ENTRY, stamp: ObjectStamp::ANY })
        };
        *self.floating.entry((op, ty)).or_insert_with(make)
    }

    /// The constant with the low bits of `bits` that fit `ty`.
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let bits = match ty {
            Type::I32 => bits as i32 as i64,
            Type::F32 => bits as u32 as i64,
            _ => bits,
        };
        if bits.unsigned_abs() > u16::MAX.into() {
            self.numbers.insert(bits);
        }
        self.floating(Op::Const(bits), ty)
    }

    /// The address of a class or a method, which will be another if the code is used in a later run.
    pub fn address(&mut self, address: u32) -> Value {
        self.floating(Op::Const((address as i32).into()), Type::I32)
    }

    /// Whether these bits have been asked for as a [`Graph::constant`], if they are large enough for an address.
    pub fn has_number(&self, bits: i64) -> bool {
        self.numbers.contains(&bits)
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(Type::I32, value.into())
    }

    pub fn long(&mut self, value: i64) -> Value {
        self.constant(Type::I64, value)
    }

    pub fn null(&mut self) -> Value {
        self.constant(Type::Ref, 0)
    }

    pub fn object(&mut self, cell: RootCell) -> Value {
        self.floating(Op::Object(cell), Type::Ref)
    }

    /// The bits of `value`, if it is an `Op::Const`.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<i64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Makes `old` stand for `new`. The caller takes `old` out of its block, and pruning rewrites its uses.
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert_ne!(old, self.resolve(new));
        let node = &mut self[old];
        node.op = Op::Alias;
        node.state = None;
        node.args.clear();
        node.args.push(new);
    }

    /// Makes an allocation or a parameter the name of a virtual object. The caller takes it out of its block.
    pub fn make_virtual(&mut self, name: Value) {
        let node = &mut self[name];
        (node.op, node.args, node.state, node.block) = (Op::Virtual, Args::new(), None, Block::ENTRY);
    }

    /// What `value` has been replaced by, or itself.
    #[inline]
    pub fn resolve(&self, value: Value) -> Value {
        resolve_in(&self.nodes, value)
    }

    #[inline]
    pub fn resolve_args(&mut self, value: Value) {
        for position in 0..self[value].args.len() {
            self[value].args[position] = self.resolve(self[value].args[position]);
        }
    }

    /// Resolves the values of one frame.
    pub fn resolve_state(&mut self, state: State) {
        for value in self.states[state].uses_mut() {
            *value = resolve_in(&self.nodes, *value);
        }
    }

    /// The frames of `state`, from the innermost.
    pub fn frames(&self, state: State) -> impl Iterator<Item = &FrameState> {
        std::iter::successors(Some(&self[state]), |frame| frame.caller.map(|caller| &self[caller]))
    }

    /// Every value that deoptimization at `state` needs, with repeats and floating nodes.
    pub fn state_uses(&self, state: State) -> impl Iterator<Item = Value> {
        self.frames(state).flat_map(FrameState::uses)
    }

    /// The blocks that the entry reaches, each before its successors but for back edges.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        let mut seen = vec![false; self.blocks.len()];
        let mut order = Vec::with_capacity(self.blocks.len());
        let mut stack = vec![(Block::ENTRY, 0)];
        seen[0] = true;
        while let Some((block, visited)) = stack.last_mut() {
            // Taking the last successor first puts the first one directly after its block.
            match self[*block].succs.iter().rev().nth(*visited) {
                Some(&succ) => {
                    *visited += 1;
                    if !std::mem::replace(&mut seen[succ.index()], true) {
                        stack.push((succ, 0));
                    }
                }
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }
}

#[inline]
fn resolve_in(nodes: &Table<Value, Node>, mut value: Value) -> Value {
    while matches!(nodes[value].op, Op::Alias) {
        value = nodes[value].args[0];
    }
    value
}

macro_rules! index_by {
    ($($id:ty => $table:ident: $item:ty),*) => {$(
        impl Index<$id> for Graph {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[id]
            }
        }

        impl IndexMut<$id> for Graph {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$table[id]
            }
        }
    )*};
}

index_by!(Value => nodes: Node, Block => blocks: BlockData, State => states: FrameState);
