//! The passes over a graph. Each takes and leaves a graph that verifies.

mod clone;
mod coarsen;
mod collapse;
mod escape;
mod flatten;
mod hoist;
mod lower;
mod predicates;
mod preheader;
mod promote;
mod prune;
mod select;
mod simplify;
mod solve;
mod stress;
mod strips;
#[cfg(test)]
pub(crate) mod tests;
mod unroll;
mod unswitch;
mod vectorize;

pub use self::stress::deoptimize_periodically;
use crate::ir::{Graph, Op};
use crate::simplify::Stage;
use crate::world::World;

/// The passes that the back end cannot do without.
const REQUIRED: [&str; 2] = ["build", "lower"];
/// How deep a nest of small loops is written out.
const DEEPEST_FLATTENED: usize = 2;
/// Each copies a loop.
const MOST_UNSWITCHES: usize = 4;

pub trait Observer {
    fn is_enabled(&self, pass: &str) -> bool;

    /// Sees the graph after each pass that may have changed it.
    fn after(&self, pass: &str, graph: &Graph);
}

/// Optimizes a graph as the builder left it, and makes it fit for the back end.
pub fn optimize(graph: &mut Graph, world: &dyn World, observer: &dyn Observer) {
    let run = |name: &str, graph: &mut Graph, pass: &dyn Fn(&mut Graph) -> bool| {
        let changed = (REQUIRED.contains(&name) || observer.is_enabled(name)) && pass(graph);
        if changed {
            prune::run(graph);
            observer.after(name, graph);
        }
        changed
    };
    run("build", graph, &|_| true);
    let has_loops = graph.nodes.values().any(|node| node.op == Op::Poll);
    for _ in 0..DEEPEST_FLATTENED {
        if !(has_loops && run("flatten", graph, &flatten::run)) {
            break;
        }
        run("simplify", graph, &|graph| simplify::run(graph, world, Stage::Early));
    }
    // What the first round learns, such as the length of a virtual array, can free further objects.
    for _ in 0..2 {
        if !run("escape", graph, &|graph| escape::run(graph, world)) {
            break;
        }
        run("simplify", graph, &|graph| simplify::run(graph, world, Stage::Early));
    }
    if has_loops {
        while run("collapse", graph, &collapse::run) {
            run("simplify", graph, &|graph| simplify::run(graph, world, Stage::Early));
        }
        if run("promote", graph, &|graph| hoist::promote_fields(graph, world)) {
            run("simplify", graph, &|graph| simplify::run(graph, world, Stage::Early));
        }
        run("hoist", graph, &|graph| hoist::run(graph, world));
        let unswitched = (0..MOST_UNSWITCHES).take_while(|_| run("unswitch", graph, &unswitch::run)).count() > 0;
        if run("narrow", graph, &strips::narrow_counters) || unswitched {
            run("simplify", graph, &|graph| simplify::run(graph, world, Stage::Early));
            run("hoist", graph, &|graph| hoist::run(graph, world));
        }
        run("bound", graph, &|graph| strips::guard_short_loops(graph, world));
    }
    run("select", graph, &select::run);
    if has_loops || simplify::has_late_work(graph) {
        run("simplify", graph, &|graph| simplify::run(graph, world, Stage::Late));
    }
    let cut = has_loops && run("strips", graph, &|graph| strips::cut_long_loops(graph, world));
    let vectorized = has_loops && world.has_vectors() && run("vectorize", graph, &vectorize::run);
    if has_loops && run("unroll", graph, &unroll::run) || vectorized || cut {
        run("simplify", graph, &|graph| simplify::run(graph, world, Stage::Late));
    }
    run("coarsen", graph, &coarsen::run);
    run("lower", graph, &|graph| lower::run(graph, world));
}
