//! Makes counted loops of those that end on `i + 8 <= n`, `n - i > 0` or `i != n`, by solving the test for `i`.
//!
//! The two tests agree as long as nothing wraps around. The tested value moves steadily from its first value to at
//! most one step beyond the limit, and so does the counter, so guards on these ends suffice.

use super::preheader::Preheader;
use crate::analysis::{Cfg, CountedLoop, ExitTest, Linear, Loop};
use crate::ir::{Binary, Block, Cond, Graph, Reason, State, Type};

/// Rewrites the first test of the loop that can be solved, and gives the loop as it then is.
pub fn count_loop(graph: &mut Graph, cfg: &Cfg, id: Loop, latch: Block, state: State) -> Option<CountedLoop> {
    let mut tests = ExitTest::all(graph, cfg, id, latch).into_iter();
    let (test, function, counted) = tests.find_map(|test| find_counter(graph, cfg, id, test))?;
    let mut before = Preheader { graph, block: counted.preheader };
    let [start, old_limit] = [counted.start, test.limit].map(|end| before.widen(end));
    let first = before.evaluate(&function, start);
    let last = before.with_constant(Binary::Add, old_limit, function.scale * i64::from(counted.stride));
    let distance = before.binary(Binary::Sub, old_limit, first);
    let limit = before.binary(if function.scale > 0 { Binary::Add } else { Binary::Sub }, start, distance);
    let beyond = before.with_constant(Binary::Add, limit, counted.stride.into());
    let mut checks = Vec::new();
    if test.tested != counted.counter {
        checks.extend([first, last, limit, beyond].map(|end| before.fits_int(end)));
    }
    if test.cond == Cond::Ne {
        checks.push((counted.before().negate(Type::I64), limit, start));
    }
    checks.into_iter().for_each(|check| before.guard(check, Reason::LoopPredicate, state));
    let limit = if test.tested == counted.counter { test.limit } else { before.convert(Type::I32, limit) };
    ExitTest { tested: counted.counter, cond: counted.cond, limit, ..test }.install(graph, cfg, id);
    Some(CountedLoop { limit, ..counted })
}

/// The tested value as a function of a counter, and the loop as that would count it but for the limit.
fn find_counter(graph: &Graph, cfg: &Cfg, id: Loop, test: ExitTest) -> Option<(ExitTest, Linear, CountedLoop)> {
    if graph[test.tested].ty != Type::I32 || !cfg.is_invariant(graph, id, test.limit) {
        return None;
    }
    let mut ints = graph[cfg.loops.all[id].header].params.iter().filter(|&&param| graph[param].ty == Type::I32);
    ints.find_map(|&counter| {
        let function = Linear::of(graph, cfg, id, counter, test.tested).filter(|function| function.scale.abs() == 1)?;
        let by = |cond| CountedLoop::by(graph, cfg, id, ExitTest { cond, tested: counter, ..test });
        let counted = match test.cond {
            Cond::Ne => by(Cond::Lt).or_else(|| by(Cond::Gt)).filter(|counted| counted.stride.abs() == 1),
            cond if function.scale > 0 => by(cond),
            cond => by(cond.swap()?),
        };
        Some((test, function, counted?))
    })
}
