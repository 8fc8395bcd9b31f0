//! The passes over a graph. Each takes and leaves a graph that verifies.

mod clone;
mod escape;
mod hoist;
mod lower;
mod predicates;
mod prune;
mod select;
mod simplify;
#[cfg(test)]
pub(crate) mod tests;
mod unroll;

use crate::ir::{Graph, Op};
use crate::simplify::Stage;
use crate::world::World;

/// Optimizes a graph as the builder left it, and makes it fit for the back end. `observe` sees it after each pass.
pub fn optimize(graph: &mut Graph, world: &dyn World, observe: &mut dyn FnMut(&str, &Graph)) {
    let mut run = |name: &str, graph: &mut Graph, pass: &dyn Fn(&mut Graph) -> bool| {
        let changed = pass(graph);
        if changed {
            prune::run(graph);
            observe(name, graph);
        }
        changed
    };
    run("build", graph, &|_| true);
    // What the first round learns, such as the length of a virtual array, can free further objects.
    for _ in 0..2 {
        if !run("escape analysis", graph, &|graph| escape::run(graph, world)) {
            break;
        }
        run("simplify", graph, &|graph| simplify::run(graph, world, Stage::Early));
    }
    let has_loops = graph.nodes.values().any(|node| node.op == Op::Poll);
    if has_loops {
        run("hoist", graph, &|graph| hoist::run(graph, world));
    }
    run("select", graph, &select::run);
    if has_loops || simplify::has_late_work(graph) {
        run("simplify", graph, &|graph| simplify::run(graph, world, Stage::Late));
    }
    if has_loops && run("unroll", graph, &unroll::run) {
        run("simplify", graph, &|graph| simplify::run(graph, world, Stage::Late));
    }
    run("lower", graph, &|graph| lower::run(graph, world));
}
