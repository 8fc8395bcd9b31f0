//! The order in which a method's bytecode is read.
//!
//! The builder needs every loop to be entered at its header. Where control enters a loop elsewhere, as on-stack
//! replacement and some compilers' output do, the blocks from there to the header are read once more. So a *stretch*
//! is a block of bytecode together with the set of loops that control is in without having passed their headers.

use cortado_classfile::{
    Bci, Blocks, Code, CpIndex, Instruction, Liveness, LocalTypes, MethodInfo, Opcode, OpcodeFlags,
};
use cortado_runtime::debugging;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Id, IdSet};

crate::ir::define_id! {
    pub Local, "local"
}

/// How many times over the blocks of a method may be read, besides once for each loop around the entry.
const MOST_COPIES: usize = 3;

pub struct Flow {
    pub liveness: Liveness,
    /// Present if locals that the code does not read are kept for a debugger.
    pub types: Option<LocalTypes<'static>>,
    /// In reverse postorder. The first is the entry.
    pub stretches: Vec<Stretch>,
    pub loops: Vec<BytecodeLoop>,
}

pub struct Stretch {
    pub start: Bci,
    pub end: Bci,
    /// The stretch for each position that control can go on to, sorted by position.
    successors: SmallVec<[(Bci, u32); 2]>,
    /// The handlers that cover it, in the order in which they are tried.
    pub handlers: Vec<(Option<CpIndex>, Bci)>,
    /// The loop that starts here.
    pub heads: Option<u32>,
    pub is_in_loop: bool,
}

#[derive(Default)]
pub struct BytecodeLoop {
    pub assigned: IdSet<Local>,
    pub tests: Vec<LoopTest>,
}

/// A conditional branch in a loop.
pub struct LoopTest {
    pub bci: Bci,
    /// Whether taking it, and not taking it, leaves the loop.
    pub leaves: [bool; 2],
    pub is_in_inner_loop: bool,
}

struct BytecodeBlock {
    last: Instruction<'static>,
    successors: SmallVec<[usize; 2]>,
    /// The loops that hold it, from the outermost.
    loops: SmallVec<[u32; 4]>,
    heads: Option<u32>,
}

impl Stretch {
    pub fn successor(&self, target: Bci) -> usize {
        let found = self.successors.binary_search_by_key(&target, |&(bci, _)| bci);
        self.successors[found.expect("a target of this stretch")].1 as usize
    }
}

impl Flow {
    /// `None` for a method with subroutines, or with loops too tangled to be worth it.
    pub fn of(method: MethodInfo<'static>, entry: Bci) -> Option<Flow> {
        let code = method.code()?;
        let starts = Blocks::of(code);
        if !starts.return_addresses().is_empty() {
            return None;
        }
        let mut blocks: Vec<_> = starts.starts().iter().map(|&start| BytecodeBlock::at(code, &starts, start)).collect();
        let loop_count = find_loops(&mut blocks)?;
        let stretches = unfold(code, &starts, &blocks, starts.containing(entry))?;
        let mut loops: Vec<BytecodeLoop> = std::iter::repeat_with(Default::default).take(loop_count).collect();
        for (block, &start) in blocks.iter().zip(starts.starts()) {
            for &id in &block.loops {
                let data = &mut loops[id as usize];
                for store in starts.instructions(code, start).filter(|it| it.opcode.is(OpcodeFlags::STORES)) {
                    data.assigned.insert(Local::new(store.local().into()));
                }
                if block.last.opcode.is(OpcodeFlags::BRANCHES) && block.last.opcode != Opcode::Goto {
                    let leaves = |target| !blocks[starts.containing(target)].loops.contains(&id);
                    let leaves = [block.last.target(), block.last.next()].map(leaves);
                    data.tests.push(LoopTest {
                        bci: block.last.bci,
                        leaves,
                        is_in_inner_loop: block.loops.last() != Some(&id),
                    });
                }
            }
        }
        let types = debugging::is_debuggable().then(|| LocalTypes::of(method)).flatten();
        let liveness = types.as_ref().map_or_else(|| Liveness::with_blocks(code, &starts), Liveness::for_debugger);
        Some(Flow { liveness, types, stretches, loops })
    }
}

impl BytecodeBlock {
    fn at(code: Code<'static>, starts: &Blocks, start: Bci) -> BytecodeBlock {
        let last = starts.instructions(code, start).last().expect("a block is not empty");
        let mut successors = SmallVec::new();
        if !last.opcode.is(OpcodeFlags::ENDS) {
            successors.push(starts.containing(last.next()));
        }
        last.for_each_target(|target| successors.push(starts.containing(target)));
        successors.extend(code.handlers().filter(|it| it.covers(start)).map(|it| starts.containing(it.target)));
        successors.sort_unstable();
        successors.dedup();
        BytecodeBlock { last, successors, loops: SmallVec::new(), heads: None }
    }
}

/// A depth-first search from the first of `count` vertices, which tells `leave` of each vertex once all that it reaches has been seen.
/// `successor` gives the nth successor of a vertex.
fn search(count: usize, mut successor: impl FnMut(usize, usize) -> Option<usize>, mut leave: impl FnMut(usize, usize)) {
    let mut seen = vec![false; count];
    seen[0] = true;
    let (mut stack, mut entered) = (vec![(0, 0, 0)], 1);
    while let Some((vertex, taken, preorder)) = stack.last_mut() {
        *taken += 1;
        match successor(*vertex, *taken - 1) {
            Some(next) if !std::mem::replace(&mut seen[next], true) => {
                stack.push((next, 0, entered));
                entered += 1;
            }
            Some(_) => {}
            None => {
                leave(*vertex, *preorder);
                stack.pop();
            }
        }
    }
}

/// Tells each block its loops, and counts them. A loop is a header and those of its descendants in the search that
/// lead back to it.
fn find_loops(blocks: &mut [BytecodeBlock]) -> Option<usize> {
    if blocks.iter().enumerate().all(|(number, block)| block.successors.iter().all(|&next| next > number)) {
        return Some(0);
    }
    let (mut numbers, mut postorder) = (vec![None; blocks.len()], Vec::new());
    let visit = |block, preorder| {
        numbers[block] = Some((preorder, postorder.len()));
        postorder.push(block);
    };
    search(blocks.len(), |block, nth| blocks[block].successors.get(nth).copied(), visit);
    let descends = |block: usize, from: usize| {
        numbers[block].zip(numbers[from]).is_some_and(|(block, from)| block.0 >= from.0 && block.1 <= from.1)
    };
    let mut preds = vec![SmallVec::<[usize; 2]>::new(); blocks.len()];
    postorder.iter().for_each(|&block| blocks[block].successors.iter().for_each(|&next| preds[next].push(block)));
    let mut count = 0;
    for &header in postorder.iter().rev() {
        let mut work: Vec<_> = preds[header].iter().copied().filter(|&pred| descends(pred, header)).collect();
        if work.is_empty() {
            continue;
        }
        blocks[header].heads = Some(count);
        blocks[header].loops.push(count);
        while let Some(block) = work.pop() {
            if blocks[block].loops.last() != Some(&count) {
                blocks[block].loops.push(count);
                work.extend(preds[block].iter().filter(|&&pred| descends(pred, header)));
            }
        }
        count += 1;
    }
    blocks.iter().all(|block| block.loops.len() <= u32::BITS as usize).then_some(count as usize)
}

/// The loops that `to` is in without their headers having been passed, as one bit for each depth.
fn side_entered(from: &[u32], from_mask: u32, to: &BytecodeBlock) -> u32 {
    let is_side_entered = |&(depth, id): &(usize, &u32)| {
        to.heads != Some(*id) && (from.get(depth) != Some(id) || from_mask >> depth & 1 != 0)
    };
    to.loops.iter().enumerate().filter(is_side_entered).map(|(depth, _)| 1 << depth).sum()
}

fn unfold(code: Code<'static>, starts: &Blocks, blocks: &[BytecodeBlock], entry: usize) -> Option<Vec<Stretch>> {
    let mut keys = vec![(entry, side_entered(&[], 0, &blocks[entry]))];
    let mut numbers = FxHashMap::from_iter([(keys[0], 0)]);
    let mut edges: Vec<SmallVec<[usize; 2]>> = Vec::new();
    while let Some(&(block, mask)) = keys.get(edges.len()) {
        let number_of = |&next: &usize| {
            let key = (next, side_entered(&blocks[block].loops, mask, &blocks[next]));
            *numbers.entry(key).or_insert_with(|| {
                keys.push(key);
                keys.len() - 1
            })
        };
        edges.push(blocks[block].successors.iter().map(number_of).collect());
        if keys.len() > blocks.len() * (MOST_COPIES + blocks[entry].loops.len()) {
            return None;
        }
    }
    let (mut order, mut positions) = (Vec::new(), vec![0; keys.len()]);
    search(keys.len(), |stretch, nth| edges[stretch].iter().rev().nth(nth).copied(), |stretch, _| order.push(stretch));
    order.reverse();
    (0..).zip(&order).for_each(|(position, &stretch)| positions[stretch] = position);
    let stretch = |&number: &usize| {
        let (block, start) = (&blocks[keys[number].0], starts.starts()[keys[number].0]);
        Stretch {
            start,
            end: block.last.next(),
            successors: edges[number].iter().map(|&next| (starts.starts()[keys[next].0], positions[next])).collect(),
            handlers: code.handlers().filter(|it| it.covers(start)).map(|it| (it.catch_type, it.target)).collect(),
            heads: block.heads,
            is_in_loop: block.loops.len() > keys[number].1.count_ones() as usize,
        }
    };
    Some(order.iter().map(stretch).collect())
}
