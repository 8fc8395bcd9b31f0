//! A loop's body as straight code: all arms of its branches run, and selections stand for the merges.

use crate::analysis::{Cfg, CountedLoop};
use crate::ir::{Access, Args, Binary, Block, Cond, Graph, Op, Type, Value};

const LONGEST_BODY: usize = 64;
const MOST_BLOCKS: usize = 12;
/// The most instructions that are worth running for lanes that do not need them.
const MOST_CONDITIONAL: usize = 10;

/// An instruction, or what stands for one. A parameter of a merge is an `Op::Alias` of its selection.
pub(super) struct Item {
    pub value: Value,
    pub op: Op,
    pub ty: Type,
    pub args: Args,
}

impl Item {
    fn new(graph: &Graph, value: Value, op: Op, args: &[Value]) -> Item {
        let (ty, mut item_op, mut args) = (graph[value].ty, op, Args::from_slice(args));
        if let (Op::Select(cond), &[a, b, yes, no]) = (op, &args[..])
            && let Some(extremum) = as_extremum(cond, [a, b], [yes, no]).filter(|_| ty == Type::I32)
        {
            item_op = Op::Binary(extremum);
            args.truncate(2);
        }
        Item { value, op: item_op, ty, args }
    }

    pub fn access(&self) -> Option<Access> {
        if let Op::Load(access) | Op::Store(access) = self.op { Some(access) } else { None }
    }

    /// The operands that are not part of an address.
    pub fn data(&self) -> &[Value] {
        if self.access().is_some() { self.args.get(2..).unwrap_or_default() } else { &self.args }
    }
}

fn as_extremum(cond: Cond, [a, b]: [Value; 2], arms: [Value; 2]) -> Option<Binary> {
    let takes_first = (arms == [a, b] || arms == [b, a]).then(|| arms[0] == a)?;
    match cond {
        Cond::Lt | Cond::Le => Some(if takes_first { Binary::Min } else { Binary::Max }),
        Cond::Gt | Cond::Ge => Some(if takes_first { Binary::Max } else { Binary::Min }),
        _ => None,
    }
}

/// `None` if the loop has another exit, or an arm does more than compute.
pub(super) fn flatten(graph: &mut Graph, cfg: &Cfg, counted: &CountedLoop) -> Option<Vec<Item>> {
    let blocks = &cfg.loops.all[counted.id].blocks;
    (blocks.len() <= MOST_BLOCKS && counted.has_one_exit(graph, cfg)).then_some(())?;
    let (mut items, mut conditional) = (Vec::new(), 0);
    for &block in blocks {
        for position in (0..graph[block].params.len()).filter(|_| block != counted.header) {
            let mut merge = Merge { graph, items: &mut items, counted, block, position };
            let chosen = merge.choose(cfg.dominators.parent(block))?;
            items.push(Item::new(graph, graph[block].params[position], Op::Alias, &[chosen]));
        }
        let always_runs = cfg.dominators.dominates(block, counted.latch);
        for &inst in graph[block].insts.iter().filter(|&&inst| inst != counted.test) {
            match graph[inst].op {
                Op::Jump | Op::Branch(_) => continue,
                Op::Load(_) | Op::Store(_) if always_runs => {}
                Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Select(_) => conditional += usize::from(!always_runs),
                _ => return None,
            }
            items.push(Item::new(graph, inst, graph[inst].op, &graph[inst].args));
        }
    }
    (items.len() <= LONGEST_BODY && conditional <= MOST_CONDITIONAL).then_some(items)
}

/// One parameter of a block where paths meet.
struct Merge<'a> {
    graph: &'a mut Graph,
    items: &'a mut Vec<Item>,
    counted: &'a CountedLoop,
    block: Block,
    position: usize,
}

impl Merge<'_> {
    /// What the paths through `from` pass for it, if any of them gets there.
    fn choose(&mut self, from: Block) -> Option<Value> {
        let exit = self.graph[self.graph.terminator(from)].clone();
        match (exit.op, &self.graph[from].succs[..]) {
            (Op::Jump, &[next]) if next == self.block => Some(exit.args[self.position]),
            (Op::Jump, &[next]) if from != self.counted.latch => self.choose(next),
            (Op::Branch(cond), &[yes, no]) => match (self.choose(yes), self.choose(no)) {
                (Some(yes), Some(no)) if yes != no => {
                    let args = [exit.args[0], exit.args[1], yes, no];
                    // The node is in no block's list: it only gives the selection a name and a type.
                    let value = self.graph.add_node(from, Op::Select(cond), self.graph[yes].ty, &args, None);
                    self.items.push(Item::new(self.graph, value, Op::Select(cond), &args));
                    Some(value)
                }
                (yes, no) => yes.or(no),
            },
            _ => None,
        }
    }
}
