//! Takes the safepoint poll out of light counted loops, and still bounds how long a pause waits for them.
//!
//! A loop that is expected to be short gets a guard that it is. Any other is cut into strips, with a poll between:
//!
//! ```text
//!   outer:  poll;  end = the nearer of the limit and a strip further on
//!   inner:      the old loop, up to `end`
//!           the old test: again, or leave
//! ```
//!
//! A loop that counts in a `long` is cut so that its strips count in an `int`, which all other loop passes expect.

use cortado_runtime::options;

use super::edits::clone::{Substitution, block_like};
use super::edits::predicates::Predicates;
use super::edits::preheader::{Preheader, copy_through_poll, entry_state, failures, poll_of};
use crate::analysis::{Cfg, CountedLoop, ExitTest};
use crate::ir::{Args, Binary, Block, Cond, Graph, Op, Reason, State, Type, Unary, Value};
use crate::world::World;

/// About how many instructions may run between two polls: some hundred microseconds' worth.
const WORK_PER_STRIP: u32 = 1 << 20;
/// The iterations of a strip when safepoints are stressed, so that short loops have several.
const STRESSED_STRIP: u32 = 16;
/// In a loop with more instructions than this, a poll costs too little to matter.
const HEAVIEST_BODY: u32 = 256;
/// What a division or a function of `Math` counts as.
const SLOW_OPERATION: u32 = 16;
/// A call polls by itself, so one that runs in less than this share of the iterations does not make a loop heavy.
const RARE_SHARE: f32 = 1.0 / 16.0;
/// A loop counts as short if this many times its expected trips fit in a strip.
const MARGIN: u32 = 8;
/// Fewer trips do not repay the simplest guard, and fewer than [`MARGIN`] no more than that.
const LEAST_TRIPS: f32 = 2.0;

/// A loop that can do without its poll for this many iterations.
struct Light {
    counted: CountedLoop,
    strip: u32,
}

/// Guards that short loops are short, and drops their polls. Once that has failed, a loop is left to [`cut_long_loops`].
pub(super) fn guard_short_loops(graph: &mut Graph, world: &dyn World) -> bool {
    let (cfg, mut changed) = (Cfg::compute(graph), false);
    for Light { counted, strip } in light_loops(graph, &cfg, Type::I32) {
        let least = if graph.as_constant(counted.start).is_some() { LEAST_TRIPS } else { MARGIN as f32 };
        if (least..=(strip / MARGIN) as f32).contains(&counted.trips(graph))
            && let Some(state) = speculating(graph, world, &counted, 0)
        {
            Predicates::new(graph, &cfg, counted, Reason::LongLoop, state).check_trips(strip);
            drop_poll(graph, counted.header);
            changed = true;
        }
    }
    changed
}

/// Cuts the loops that still have a poll into strips.
pub(super) fn cut_long_loops(graph: &mut Graph, world: &dyn World) -> bool {
    let (cfg, mut changed) = (Cfg::compute(graph), false);
    for Light { counted, strip } in light_loops(graph, &cfg, Type::I32) {
        if let Some(resumed) = values_to_resume(graph, &counted)
            && let Some(state) = speculating(graph, world, &counted, 1)
        {
            Predicates::new(graph, &cfg, counted, Reason::LongLoop, state).check_wrap();
            let (outer, start) = add_outer_loop(graph, &cfg, &counted, &resumed, strip);
            let mut before = Preheader { graph, block: outer };
            let [start, limit] = [start, counted.limit].map(|end| before.widen(end));
            let further = before.with_constant(Binary::Add, start, i64::from(strip) * i64::from(counted.stride));
            let nearer = before.binary(if counted.stride > 0 { Binary::Min } else { Binary::Max }, limit, further);
            let end = before.convert(Type::I32, nearer);
            graph[counted.test].args.iter_mut().filter(|arg| **arg == counted.limit).for_each(|arg| *arg = end);
            drop_poll(graph, counted.header);
            changed = true;
        }
    }
    changed
}

/// Cuts loops that count in a `long` into strips that are short, and that count an `int` from the strip's start.
pub(super) fn narrow_counters(graph: &mut Graph) -> bool {
    let (cfg, mut changed) = (Cfg::compute(graph), false);
    for Light { counted, strip } in light_loops(graph, &cfg, Type::I64) {
        let is_suitable = counted.is_top_tested(graph, &cfg) && CountedLoop::of(graph, &cfg, counted.id).is_none();
        if let Some(resumed) = values_to_resume(graph, &counted).filter(|_| is_suitable) {
            let strip = (strip / MARGIN / 2).max(STRESSED_STRIP).min((1 << 30) / counted.stride.unsigned_abs());
            let (outer, start) = add_outer_loop(graph, &cfg, &counted, &resumed, strip);
            let limit = offset_limit(Preheader { graph, block: outer }, &counted, start, strip);
            let offset = count_offset(graph, &counted, outer, start);
            ExitTest { branch: counted.test, cond: counted.before(), tested: offset, limit }
                .install(graph, &cfg, counted.id);
            changed = true;
        }
    }
    changed
}

/// The innermost loops that count in `ty`, have a poll, and are light enough for it to matter.
fn light_loops(graph: &Graph, cfg: &Cfg, ty: Type) -> Vec<Light> {
    let light = |id| {
        let counted = CountedLoop::counting_in(ty, graph, cfg, id)?;
        let has_poll = poll_of(graph, counted.header).is_some();
        let rare = graph[counted.header].frequency * RARE_SHARE;
        let weigh = |&inst: &Value| match graph[inst].op {
            Op::Call(_) if graph[graph[inst].block].frequency < rare => Some(SLOW_OPERATION),
            Op::Call(_) | Op::Kernel(..) | Op::NewArray => None,
            Op::Binary(op) if op.is_division() => Some(SLOW_OPERATION),
            Op::PureCall(_) | Op::Atomic(..) | Op::Fence(_) | Op::MonitorEnter => Some(SLOW_OPERATION),
            _ => Some(1),
        };
        let insts = cfg.loops.all[id].blocks.iter().flat_map(|&block| &graph[block].insts);
        let weight = insts.map(weigh).sum::<Option<u32>>().filter(|&weight| weight <= HEAVIEST_BODY)?;
        let is_stressed = options::get().stress_safepoints.is_some();
        let strip = if is_stressed { STRESSED_STRIP } else { WORK_PER_STRIP / weight.next_power_of_two() };
        (has_poll && cfg.is_invariant(graph, id, counted.limit)).then_some(Light { counted, strip })
    };
    cfg.loops.all.keys().filter(|&id| cfg.loops.all[id].is_innermost).filter_map(light).collect()
}

/// Until the iteration has had an effect, an access that faults may as well start it again. With the poll's state in
/// place of its own, it no longer keeps its address alive.
fn drop_poll(graph: &mut Graph, header: Block) {
    let Some(poll) = poll_of(graph, header).map(|position| graph[header].insts.remove(position)) else { return };
    let likeliest = |&block: &Block| {
        let succs = graph[block].succs.iter().copied().filter(|&succ| graph[succ].preds.len() == 1);
        succs.max_by(|&a, &b| graph[a].frequency.total_cmp(&graph[b].frequency))
    };
    let path = std::iter::successors(Some(header), likeliest).flat_map(|block| graph[block].insts.iter().copied());
    let until_effect =
        path.scan(false, |is_past, inst| (!std::mem::replace(is_past, has_effect(graph[inst].op))).then_some(inst));
    for access in until_effect.filter(|&inst| graph[inst].op.may_fault()).collect::<Vec<_>>() {
        graph[access].state = graph[poll].state;
    }
}

fn has_effect(op: Op) -> bool {
    op.writes().is_some() || op.is_safepoint() && op != Op::Poll || op == Op::MonitorExit
}

/// The state for guards before the loop, unless more than `tolerated` of them have failed.
fn speculating(graph: &mut Graph, world: &dyn World, counted: &CountedLoop, tolerated: u32) -> Option<State> {
    entry_state(graph, counted.preheader).filter(|&state| failures(graph, world, state, Reason::LongLoop) <= tolerated)
}

/// The header's arguments that go on from the loop's test, if the loop is worth cutting and can be: either the
/// iteration has had no effect yet, or it has no more to do.
fn values_to_resume(graph: &Graph, counted: &CountedLoop) -> Option<Args> {
    let block = graph[counted.test].block;
    if counted.trips(graph) < MARGIN as f32 {
        None
    } else if block == counted.header && !graph[block].insts.iter().any(|&inst| has_effect(graph[inst].op)) {
        Some(Args::from_slice(&graph[block].params))
    } else {
        let ends_iteration = graph[block].succs.contains(&counted.latch) && graph[counted.latch].insts.len() == 1;
        ends_iteration.then(|| graph[graph.terminator(counted.latch)].args.clone())
    }
}

/// Gives the outer loop's header, which enters the old loop, and the counter's value there.
fn add_outer_loop(
    graph: &mut Graph,
    cfg: &Cfg,
    counted: &CountedLoop,
    resumed: &[Value],
    strip: u32,
) -> (Block, Value) {
    let CountedLoop { preheader, header, .. } = *counted;
    let entries = graph[preheader].frequency;
    let strips = (graph[header].frequency / strip as f32).max(entries);
    let outer = block_like(graph, header, strips);
    let params = graph[outer].params.clone();
    let mut on_entry = Substitution::of(&graph[header].params, &params);
    copy_through_poll(graph, header, &mut on_entry, outer);
    graph.unlink_successors(preheader);
    graph.link(preheader, outer);
    graph.terminate(outer, Op::Jump, &params, &[header]);

    let (block, test) = (graph[counted.test].block, graph[counted.test].clone());
    let side = usize::from(cfg.loops.contains(counted.id, graph[block].succs[0]));
    let [end, again] = [strips, (strips - entries).max(entries * RARE_SHARE)].map(|it| graph.add_block(it));
    let mut succs = [again; 2];
    succs[side] = std::mem::replace(&mut graph[block].succs[side], end);
    graph[end].preds.push(block);
    graph[succs[side]].preds.clear();
    graph.terminate(end, test.op, &test.args, &succs);
    graph.terminate(again, Op::Jump, resumed, &[outer]);
    (outer, on_entry.value(counted.counter))
}

/// The first offset from `start` that is beyond the limit or the strip, as an `int`.
fn offset_limit(mut before: Preheader<'_>, counted: &CountedLoop, start: Value, strip: u32) -> Value {
    let span = i64::from(strip) * i64::from(counted.stride.abs());
    let [from, to] = if counted.stride > 0 { [start, counted.limit] } else { [counted.limit, start] };
    let (distance, longest) = (before.binary(Binary::Sub, to, from), before.graph.long(span));
    // The distance may be too great for a signed `long`.
    let capped = before.emit(Op::Select(Cond::Ult), Type::I64, &[distance, longest, distance, longest]);
    let capped = before.convert(Type::I32, capped);
    let exclusive = before.with_constant(Binary::Add, capped, (counted.cond != counted.before()).into());
    let none = before.graph.int(0);
    let length = before.emit(Op::Select(counted.cond), Type::I32, &[start, counted.limit, exclusive, none]);
    // These two change nothing that matters, but tell the simplifier the range.
    let length = before.with_constant(Binary::Max, length, 0);
    let length = before.with_constant(Binary::Min, length, span);
    before.with_constant(Binary::Mul, length, counted.stride.signum().into())
}

/// Replaces the counter with the sum of `start` and a new one, which it gives.
fn count_offset(graph: &mut Graph, counted: &CountedLoop, outer: Block, start: Value) -> Value {
    let CountedLoop { header, latch, .. } = *counted;
    let (offset, zero, stride) = (graph.add_param(header, Type::I32), graph.int(0), graph.int(counted.stride));
    let next = graph.insert_at_end(latch, Op::Binary(Binary::Add), Type::I32, &[offset, stride], None);
    for (block, arg) in [(outer, zero), (latch, next)] {
        let jump = graph.terminator(block);
        graph[jump].args.push(arg);
    }
    let wide = graph.add_node(header, Op::Unary(Unary::Convert), Type::I64, &[offset], None);
    let sum = graph.add_node(header, Op::Binary(Binary::Add), Type::I64, &[start, wide], None);
    graph.replace(counted.counter, sum);
    graph[header].insts.splice(0..0, [wide, sum]);
    offset
}
