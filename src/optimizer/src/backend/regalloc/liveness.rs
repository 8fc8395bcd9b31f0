//! Which values are live where, and how soon each is needed in a register.

use super::bits::VregSet;
use crate::backend::lir::{BlockId, Function, Inst, LoopId, Need, Position, Span, Vreg};
use crate::backend::registers::RegisterSet;
use crate::ir::{Id, Table};

/// How many of a value's next uses are looked at, to see past those on cold paths.
const LOOKAHEAD: usize = 4;

/// The values whose last use is at one instruction.
#[derive(Clone, Copy, Default)]
pub struct Deaths {
    /// Those that its frame state names, which must outlast the instruction's effect.
    pub in_state: Span,
    pub operands: Span,
    pub result_is_unused: bool,
}

/// An instruction that would like a value in a register, or one that calls.
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub at: Position,
    pub frequency: f32,
}

pub struct Liveness {
    /// Without the block's own parameters.
    pub live_in: Table<BlockId, VregSet>,
    pub used_params: VregSet,
    pub deaths: Vec<Deaths>,
    pub dead: Vec<Vreg>,
    /// The most values that are live at once in each block: in general registers, and in vector registers.
    pub pressure: Table<BlockId, [usize; 2]>,
    /// The last position at which each value is live.
    pub end: Table<Vreg, Position>,
    use_spans: Table<Vreg, Span>,
    uses: Vec<Event>,
    calls: Vec<Event>,
}

/// Which of the two register files holds `vreg`.
pub fn file_of(function: &Function, vreg: Vreg) -> usize {
    usize::from(RegisterSet::holding(function.vregs[vreg].ty) == RegisterSet::VECTOR)
}

/// `vreg`, and the address that is derived from it, which starts to be live with it.
fn with_address(function: &Function, vreg: Vreg) -> impl Iterator<Item = Vreg> {
    std::iter::once(vreg).chain(function.vregs[vreg].address)
}

fn operand_uses<'f>(function: &'f Function, inst: &Inst) -> impl Iterator<Item = Vreg> + use<'f> {
    function.operands_of(inst).iter().filter(|operand| operand.need != Need::Constant).map(|operand| operand.vreg)
}

impl Liveness {
    pub fn compute(function: &Function) -> Liveness {
        let mut liveness = Liveness {
            live_in: live_in_sets(function),
            used_params: VregSet::new(function.vregs.len()),
            deaths: vec![Deaths::default(); function.insts.len()],
            dead: Vec::with_capacity(function.vregs.len()),
            pressure: Table::filled(function.blocks.len(), [0; 2]),
            end: Table::filled(function.vregs.len(), 0),
            use_spans: Table::filled(function.vregs.len(), Span::default()),
            uses: Vec::new(),
            calls: Vec::new(),
        };
        liveness.find_deaths(function);
        liveness.list_events(function);
        liveness
    }

    fn find_deaths(&mut self, function: &Function) {
        let mut files = [(); 2].map(|()| VregSet::new(function.vregs.len()));
        for vreg in function.vregs.keys() {
            files[file_of(function, vreg)].insert(vreg);
        }
        let mut live = VregSet::new(function.vregs.len());
        for block in function.blocks.keys() {
            live_out(function, &self.live_in, block, &mut live);
            let mut count = [0, 1].map(|file| live.count_within(&files[file]));
            let mut most = count;
            for at in function.blocks[block].insts.range().rev() {
                let inst = &function.insts[at];
                let result_is_unused = inst.result.is_some_and(|result| !live.contains(result));
                for vreg in inst.result.into_iter().flat_map(|result| with_address(function, result)) {
                    count[file_of(function, vreg)] -= usize::from(live.remove(vreg));
                }
                let start = self.dead.len();
                self.dead.extend(function.state_uses(inst).iter().filter(|&&vreg| live.insert(vreg)));
                let middle = self.dead.len();
                self.dead.extend(operand_uses(function, inst).filter(|&vreg| live.insert(vreg)));
                for &vreg in &self.dead[start..] {
                    count[file_of(function, vreg)] += 1;
                    self.end[vreg] = self.end[vreg].max(at as Position);
                }
                most = [most[0].max(count[0] + usize::from(inst.temps)), most[1].max(count[1])];
                let (in_state, operands) = (Span::new(start, middle), Span::new(middle, self.dead.len()));
                self.deaths[at] = Deaths { in_state, operands, result_is_unused };
            }
            self.pressure[block] = most;
            for &param in function.blocks[block].params.iter().filter(|&&param| live.contains(param)) {
                self.used_params.insert(param);
            }
        }
        for data in function.loops.values() {
            for vreg in self.live_in[data.header].iter() {
                self.end[vreg] = self.end[vreg].max(data.insts.end);
            }
        }
    }

    fn list_events(&mut self, function: &Function) {
        let wanted = |inst| function.operands_of(inst).iter().filter(|operand| operand.need.prefers_register());
        for operand in function.insts.iter().flat_map(wanted) {
            self.use_spans[operand.vreg].end += 1;
        }
        let mut total = 0;
        for span in self.use_spans.values_mut() {
            let count = span.end;
            *span = Span { start: total, end: total };
            total += count;
        }
        self.uses.resize(total as usize, Event::default());
        for block in function.blocks.values() {
            for at in block.insts.range() {
                let (inst, event) = (&function.insts[at], Event { at: at as Position, frequency: block.frequency });
                for operand in wanted(inst) {
                    let span = &mut self.use_spans[operand.vreg];
                    self.uses[span.end as usize] = event;
                    span.end += 1;
                }
                if inst.clobbers & RegisterSet::C_VOLATILE == RegisterSet::C_VOLATILE {
                    self.calls.push(event);
                }
            }
        }
    }

    /// The uses of `vreg` from `start` on.
    pub fn uses_from(&self, vreg: Vreg, start: Position) -> &[Event] {
        events_from(&self.uses[self.use_spans[vreg].range()], start)
    }

    /// The calls from `start` on.
    pub fn calls_from(&self, start: Position) -> &[Event] {
        events_from(&self.calls, start)
    }

    /// About how many instructions will run from `now` until `vreg` is needed. A use that runs less often than the
    /// present block counts as that much further away.
    pub fn distance(&self, function: &Function, vreg: Vreg, now: Event, mut around: Option<LoopId>) -> f32 {
        let nearest = |start: Position, end: Position, lead: Position| {
            let uses = self.uses_from(vreg, start).iter().take(LOOKAHEAD).take_while(|next| next.at < end);
            let scaled = |next: &Event| (lead + next.at - start + 1) as f32 * (now.frequency / next.frequency).max(1.0);
            uses.map(scaled).fold(f32::MAX, f32::min)
        };
        let ahead = nearest(now.at, Position::MAX, 0);
        while let Some(data) = around.map(|id| &function.loops[id]) {
            if !self.live_in[data.header].contains(vreg) {
                break;
            }
            let next_iteration = nearest(data.insts.start, now.at, data.insts.end - now.at);
            if next_iteration < f32::MAX {
                return ahead.min(next_iteration);
            }
            around = data.parent;
        }
        ahead
    }
}

fn events_from(events: &[Event], start: Position) -> &[Event] {
    &events[events.partition_point(|event| event.at < start)..]
}

fn live_out(function: &Function, live_in: &Table<BlockId, VregSet>, block: BlockId, live: &mut VregSet) {
    live.clear();
    for &successor in &function.blocks[block].successors {
        live.add_all(&live_in[successor]);
    }
}

/// One backward pass is enough in SSA form: what a back edge would add is just what is live into the loop's header,
/// and that is live in all of the loop.
fn live_in_sets(function: &Function) -> Table<BlockId, VregSet> {
    let mut live = VregSet::new(function.vregs.len());
    let mut live_in = Table::filled(function.blocks.len(), live.clone());
    for block in function.blocks.keys().rev() {
        let data = &function.blocks[block];
        live_out(function, &live_in, block, &mut live);
        for inst in function.insts[data.insts.range()].iter().rev() {
            for vreg in inst.result.into_iter().flat_map(|result| with_address(function, result)) {
                live.remove(vreg);
            }
            for vreg in function.state_uses(inst).iter().copied().chain(operand_uses(function, inst)) {
                live.insert(vreg);
            }
        }
        for vreg in data.params.iter().flat_map(|&param| with_address(function, param)) {
            live.remove(vreg);
        }
        live_in[block].copy_from(&live);
    }
    // Headers come before their blocks, so each already has what the loops around it add.
    for block in function.blocks.keys() {
        let innermost = function.blocks[block].innermost_loop;
        let around =
            if function.is_loop_header(block) { innermost.and_then(|id| function.loops[id].parent) } else { innermost };
        if let Some(header) = around.map(|id| function.loops[id].header) {
            debug_assert!(header.index() < block.index());
            live.copy_from(&live_in[header]);
            live_in[block].add_all(&live);
        }
    }
    live_in
}
